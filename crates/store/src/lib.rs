//! SQLite, PostgreSQL and S3 state stores for Stepwright.
