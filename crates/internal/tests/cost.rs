//! What finding secrets costs. It counts allocated bytes, which unlike time do not depend on the
//! machine's load. The sizes are such that a search in quadratic time would not end for hours.

use std::alloc::System;

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use stepwright_internal::SecretMatcher;
use stepwright_model::{Map, Value};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn allocated_by(work: impl FnOnce()) -> usize {
    let region = Region::new(ALLOCATOR);
    work();
    region.change().bytes_allocated
}

/// One test, since the allocator counts for all threads.
#[test]
fn cost_is_about_linear() {
    searching_after_each_addition(|number| format!("{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    searching_after_each_addition(|number| format!("postgres://admin@database.example/{number:08}"));
    one_huge_secret_that_repeats_itself();
    adding_the_same_secrets_again();
}

fn searching_after_each_addition(secret: fn(u64) -> String) {
    let cost = |count: u64| {
        allocated_by(|| {
            let mut matcher = SecretMatcher::default();
            for number in 0..count {
                matcher.add(&Value::secret(secret(number)));
                let message = format!("bad {}", secret(number / 2));
                assert_eq!(matcher.redact(&message), "bad [secret]");
            }
        })
    };
    let (few, many) = (cost(1_000), cost(10_000));
    assert!(many < 20 * few, "ten times the secrets took {many} bytes, against {few}");
}

fn one_huge_secret_that_repeats_itself() {
    let text = "0123456789".repeat(200_000);
    let (secret, twice) = (Value::secret(&*text), text.repeat(2));
    let inputs = Map::new().with("a", Value::secret(&*twice));
    let cost = allocated_by(|| {
        let mut matcher = SecretMatcher::default();
        matcher.add(&secret);
        assert_eq!(matcher.redact(&twice), "[secret]");
        assert!(matcher.parts_of(&inputs) == [secret.clone()]);
    });
    assert!(cost < 8 * twice.len(), "{cost} bytes");
}

fn adding_the_same_secrets_again() {
    let secrets = Value::secret(["short".to_owned(), "long".repeat(1_000_000)]);
    let mut matcher = SecretMatcher::default();
    matcher.add(&secrets);
    assert_eq!(allocated_by(|| (0..100_000).for_each(|_| matcher.add(&secrets))), 0);
}
