"""What the inbox under test calls."""
