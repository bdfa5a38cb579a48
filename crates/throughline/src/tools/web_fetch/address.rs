//! Tells the public internet from this machine and the networks around it.

use std::net::{IpAddr, Ipv4Addr};

pub fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| {
        is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
    };
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            // "This network", carrier-grade NAT, protocol assignments, benchmarking, and multicast
            // and above.
            let reserved = matches!(
                v4.octets(),
                [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18..20, ..] | [224..=255, ..]
            );
            !(reserved
                || v4.is_loopback()
                || v4.is_private()
                || v4.is_link_local()
                || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            // Teredo and documentation.
            [0x2001, 0 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn local_and_reserved_ranges_are_not_public_in_any_notation() {
        let private = "0.0.0.0 127.8.0.1 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1 \
                       100.127.255.255 192.0.0.8 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 \
                       ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101:: 2001::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn their_neighbours_are_public() {
        let public = "11.0.0.1 172.15.255.255 172.32.0.1 100.128.0.1 198.20.0.1 223.255.255.1 2600::1 \
                      ::ffff:11.0.0.1 64:ff9b::11.0.0.1";
        for address in public.split_whitespace() {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
