"""labhour's words as types, with no server: labs, schemas, packets, events, grades and people."""
