//! Functions of IP networks.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use super::{Call, Function, number, string};
use crate::problem::{Outcome, Problem};
use crate::types::Type;
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    let prefix = || string("prefix");
    vec![
        Function::new("cidrhost", [prefix(), number("host")], Type::String, host),
        Function::new("cidrnetmask", [prefix()], Type::String, netmask),
        Function::new("cidrsubnet", [prefix(), number("newbits"), number("netnum")], Type::String, subnet),
        Function::new("cidrsubnets", [prefix()], Type::list(Type::String), subnets)
            .and_any_number_of(number("newbits")),
        Function::new("cidrcontains", [prefix(), string("address")], Type::Bool, contains).maybe_null(),
    ]
}

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    length: u32,
    /// 32 or 128.
    bits: u32,
}

impl Network {
    /// Reads an address, with the length of its prefix if there is one. Leading zeros do not mean octal.
    fn parse(address: &str, length: Option<&str>) -> Option<Network> {
        fn without_zeros(mut group: &str) -> &str {
            while matches!(group.as_bytes(), [b'0', next, ..] if next.is_ascii_hexdigit()) {
                group = &group[1..];
            }
            group
        }
        let (first, bits) =
            match address.split_inclusive(['.', ':']).map(without_zeros).collect::<String>().parse().ok()? {
                IpAddr::V4(address) => (address.to_bits().into(), 32),
                IpAddr::V6(address) => (address.to_bits(), 128),
            };
        let length =
            length.map_or(Some(bits), |it| it.parse().ok().filter(|length| *length <= bits && !it.starts_with('+')))?;
        let network = Network { first, length, bits };
        Some(Network { first: first & !network.host_mask(), ..network })
    }

    fn host_mask(self) -> u128 {
        u128::MAX.checked_shr(128 - self.bits + self.length).unwrap_or(0)
    }

    fn last(self) -> u128 {
        self.first | self.host_mask()
    }

    fn address(self, bits: u128) -> IpAddr {
        if self.bits == 32 { Ipv4Addr::from_bits(bits as u32).into() } else { Ipv6Addr::from_bits(bits).to_canonical() }
    }

    /// The first address with `number` put into it, ending at bit `end`. As under OpenTofu, a negative one is not refused.
    fn with_number(self, number: &BigInt, end: u32) -> Option<u128> {
        let combined = (BigInt::from(self.first) | (number << (self.bits - end))).abs();
        combined.to_u128().filter(|_| combined.bits() <= self.bits.into())
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address(self.first), self.length)
    }
}

fn checked(call: &Call, at: usize, network: Option<Network>) -> Outcome<Network> {
    match network {
        None => Err(format!("{} is not a network such as 10.0.0.0/16", call.shown(call.text(at))).into()),
        Some(it) if it.bits == 128 && it.address(it.first).is_ipv4() => {
            Err(Problem::refusal("an IPv4 address in IPv6's notation is not supported; write it as IPv4"))
        }
        Some(network) => Ok(network),
    }
    .map_err(|problem: Problem| problem.in_argument(at))
}

fn network(call: &Call, at: usize) -> Outcome<Network> {
    checked(call, at, call.text(at).split_once('/').and_then(|(address, length)| Network::parse(address, Some(length))))
}

fn integer(call: &Call, at: usize) -> Outcome<BigInt> {
    call.number(at).to_integer().ok_or_else(|| Problem::from("a whole number is required").in_argument(at))
}

/// The lowest 64 bits of its magnitude. OpenTofu looks only at those to see whether a host or a subnet fits its network.
fn low_bits(number: &BigInt) -> u64 {
    number.iter_u64_digits().next().unwrap_or(0)
}

/// A negative number counts back from the last address.
fn host(call: &Call) -> Outcome<Value> {
    let (number, network) = (integer(call, 1)?, network(call, 0)?);
    let most = BigInt::from(network.host_mask());
    let (distance, number) = if number.is_negative() {
        (-&number - 1, &most + number + 1)
    } else {
        (BigInt::from(low_bits(&number) as i64), number)
    };
    let address = network.with_number(&number, network.bits).filter(|_| distance <= most);
    let outside = || Problem::from("the network has no host of that number").in_argument(1);
    Ok(network.address(address.ok_or_else(outside)?).to_string().into())
}

fn netmask(call: &Call) -> Outcome<Value> {
    let network = Some(network(call, 0)?).filter(|it| it.bits == 32).ok_or("only an IPv4 network has a netmask")?;
    Ok(network.address(!network.host_mask()).to_string().into())
}

fn extended(call: &Call, network: Network, at: usize) -> Outcome<u32> {
    match call.whole_number(at)?.saturating_add(network.length.into()) {
        ..0 => Err(Problem::refusal("it would give a negative prefix length").in_argument(at)),
        length if length <= network.bits.into() => Ok(length as u32),
        _ => Err(Problem::from(format!("it would make the prefix longer than {} bits", network.bits)).in_argument(at)),
    }
}

fn subnet(call: &Call) -> Outcome<Value> {
    let (number, network) = (integer(call, 2)?, network(call, 0)?);
    let length = extended(call, network, 1)?;
    let fits = length
        .checked_sub(network.length)
        .and_then(|added| low_bits(&number).checked_shr(added))
        .is_none_or(|it| it == 0);
    let outside = || Problem::from("that many new bits leave no room for a subnet of that number").in_argument(2);
    let first = network.with_number(&number, length).filter(|_| fits).ok_or_else(outside)?;
    Ok(Network { first, length, ..network }.to_string().into())
}

/// Each subnet starts at the first address after the one before that suits its size.
fn subnets(call: &Call) -> Outcome<Value> {
    let network = network(call, 0)?;
    // A network that starts at address zero has no address before it. OpenTofu then finds no room, and so do we.
    let (mut taken_up_to, mut subnets) = (network.first.checked_sub(1), Vec::new());
    for at in 1..call.len() {
        if !(1..=32).contains(&call.whole_number(at)?) {
            return Err(Problem::from("it must be from 1 to 32").in_argument(at));
        }
        let sized = Network { length: extended(call, network, at)?, ..network };
        let first =
            taken_up_to.and_then(|last| (last | sized.host_mask()).checked_add(1)).filter(|it| *it <= network.last());
        let full = || Problem::from("the network has no room left for a subnet of that size").in_argument(at);
        let subnet = Network { first: first.ok_or_else(full)?, ..sized };
        taken_up_to = Some(subnet.last());
        subnets.push(subnet.to_string());
    }
    Ok(Value::list_of_strings(subnets))
}

fn contains(call: &Call) -> Outcome<Value> {
    let outer = network(call, 0)?;
    let inner = if call.text(1).contains('/') {
        network(call, 1)?
    } else {
        checked(call, 1, Network::parse(call.text(1), None))?
    };
    if inner.bits != outer.bits {
        return Err("one is IPv4 and the other IPv6".into());
    }
    Ok((outer.first <= inner.first && inner.last() <= outer.last()).into())
}
