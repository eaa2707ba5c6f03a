//! Runs Pulumi programs and plugins on Stepwright, and reads and writes Pulumi checkpoints.
