"""What training minimises: the likelihood, the calibration losses, and the noise that goes with them."""
