"""What a search's scores do and do not show. Pure functions of arrays."""
