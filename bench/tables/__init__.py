"""What the two scripts that redo the papers' tables share."""
