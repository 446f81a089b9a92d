"""Reading what users wrote: text, JSON, TOML, patterns and schemas."""
