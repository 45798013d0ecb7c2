"""What every service stands on: identity, mutual TLS, durable state and the job queue."""
