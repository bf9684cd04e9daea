"""The seven stages of a job, a file each. A stage is a function from typed inputs to one stored folder."""
