"""The model proxy: it holds each session to its envelope."""
