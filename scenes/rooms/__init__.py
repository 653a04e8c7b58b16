"""Room shells and the arrangement of furniture in them."""
