"""Each workload as each simulator would state it. A module here runs in an environment of its own."""
