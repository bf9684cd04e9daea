"""What the stages that train share: fitting, trials and their search, and averaging."""
