"""What people decide: subscriptions, verdicts, mutes, separations and acknowledgements."""
