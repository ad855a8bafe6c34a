"""Trains TypeFormer and exports it for Keyprint. Features and metrics come from the Go program."""
