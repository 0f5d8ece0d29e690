"""What a summary or a report says of a confirmatory model, beyond what it says of any fit."""
