"""What several recipes, or their config readers, share."""
