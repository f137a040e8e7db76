"""The public result objects. They validate arguments and delegate to the lower layers."""
