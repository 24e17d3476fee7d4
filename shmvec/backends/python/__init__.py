"""Steps any Python env."""
