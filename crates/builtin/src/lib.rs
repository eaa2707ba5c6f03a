//! Stepwright's providers of files, directories and commands.
