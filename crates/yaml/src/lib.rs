//! Stepwright's YAML program files.
