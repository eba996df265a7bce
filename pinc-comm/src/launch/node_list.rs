//! Slurm's lists of nodes.
//!
//! ```text
//! list   = name ("," name)*
//! name   = (text | "[" range ("," range)* "]")+
//! range  = digits ("-" digits)?
//! ```

/// The first host of a list such as `n[008-011,20],m3`. `None` if that name is malformed.
pub fn first_node(list: &str) -> Option<String> {
    let (mut host, mut rest) = (String::new(), list);
    loop {
        let (text, more) = rest.split_at(rest.find([',', '[', ']']).unwrap_or(rest.len()));
        host += text;
        if more.is_empty() || more.starts_with(',') {
            return Some(host).filter(|host| !host.is_empty());
        }
        let (ranges, after) = more.strip_prefix('[')?.split_once(']')?;
        let is_number = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
        if !ranges.split(',').all(|range| range.splitn(2, '-').all(is_number)) {
            return None;
        }
        // Zeros in front are part of the name.
        host += ranges.split([',', '-']).next()?;
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_first_host() {
        for (list, first) in [
            ("solo", "solo"),
            ("a,b[1-2]", "a"),
            ("n[008-011,20],m3", "n008"),
            ("n[7,3]", "n7"),
            ("r[1-2]_b[05-09]", "r1_b05"),
            ("gpu-[0-99999999999999999999]-ib", "gpu-0-ib"),
        ] {
            assert_eq!(first_node(list).as_deref(), Some(first));
        }
        for list in ["", ",a", "n[", "n]", "n[]", "n[1-]", "n[a]", "n[[1]]", "n[1-2-3]", "n[1,]"] {
            assert_eq!(first_node(list), None, "{list}");
        }
    }
}
