//! End-to-end tests. A build takes seconds, so each plan has many sinks and serves many cases.

mod harness;
