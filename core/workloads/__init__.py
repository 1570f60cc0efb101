"""Where requests come from: scenario files, public traces and seeded generation."""
