"""What each class is, in the terms of the original cube."""
