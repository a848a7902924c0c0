"""What the field does to a structure: sites, weather, receivers, scatter and damage."""
