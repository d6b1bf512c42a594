"""Open-PSA fault trees."""
