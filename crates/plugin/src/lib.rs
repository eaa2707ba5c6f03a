//! Starts and stops Stepwright's plugin processes, and never orphans one.
