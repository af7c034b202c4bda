"""Rewriting a log-density of several variables to suit Taylor models. Start reading at `forms`."""
