"""From mentions to facts: their concepts, their attributes, and the relations among them."""
