"""The value types that every model shares: durations, URLs, names, times and secrets. No I/O.

What people write is a pydantic model, which validates it. What Farwatch writes for itself (messages,
payloads, stored records) is a msgspec struct, which is many times cheaper to encode and decode.
"""
