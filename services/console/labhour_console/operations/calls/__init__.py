"""What calls to live models cost."""
