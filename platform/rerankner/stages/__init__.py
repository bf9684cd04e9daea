"""The stages of a job, each a function from stored inputs to one stored folder, and the job itself."""
