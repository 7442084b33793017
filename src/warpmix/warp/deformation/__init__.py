"""Warps as flows of smooth velocity fields, and images between their pixels."""
