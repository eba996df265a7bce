//! Slurm's lists of nodes.
//!
//! ```text
//! list   = name ("," name)*
//! name   = (text | "[" range ("," range)* "]")+
//! range  = digits ("-" digits)?
//! ```

/// The first hosts of a list such as `n[008-011,20],m3`, `most` at most. `None` if one of those
/// names is malformed.
pub fn nodes(list: &str, most: usize) -> Option<Vec<String>> {
    let (mut hosts, mut rest) = (Vec::new(), Some(list));
    while let Some(list) = rest.filter(|_| hosts.len() < most) {
        let (expanded, after) = name(list, most - hosts.len())?;
        hosts.extend(expanded);
        rest = after.strip_prefix(',');
    }
    Some(hosts)
}

/// The hosts of the name that `rest` starts with, and what follows it.
fn name(mut rest: &str, most: usize) -> Option<(Vec<String>, &str)> {
    let mut hosts = vec![String::new()];
    loop {
        let (text, more) = rest.split_at(rest.find([',', '[', ']']).unwrap_or(rest.len()));
        hosts.iter_mut().for_each(|host| *host += text);
        if more.is_empty() || more.starts_with(',') {
            return (!hosts[0].is_empty()).then_some((hosts, more));
        }
        let (ranges, after) = more.strip_prefix('[')?.split_once(']')?;
        let ranges: Vec<_> = ranges.split(',').map(range).collect::<Option<_>>()?;
        let numbers = Vec::from_iter(ranges.into_iter().flatten().take(most));
        let longer = hosts.iter().flat_map(|host| numbers.iter().map(move |it| host.clone() + it));
        (hosts, rest) = (longer.take(most).collect(), after);
    }
}

/// Zeros in front are part of the name.
fn range(text: &str) -> Option<impl Iterator<Item = String>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |it: &str| it.parse::<u128>().ok().filter(|_| !it.starts_with('+'));
    let (numbers, width) = (number(first)?..=number(last)?, first.len());
    let padded = move |number: u128| {
        let digits = number.to_string();
        "0".repeat(width.saturating_sub(digits.len())) + &digits
    };
    (!numbers.is_empty()).then(|| numbers.map(padded))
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
            assert_eq!(nodes(list, 1).unwrap(), [first]);
        }
        for list in ["", ",a", "n[", "n]", "n[]", "n[1-]", "n[a]", "n[[1]]", "n[1-2-3]", "n[1,]"] {
            assert_eq!(nodes(list, 1), None, "{list}");
        }
    }

    #[test]
    fn finds_all_hosts() {
        let all = nodes("n[09-10,7],solo,r[1-2]b[8-9]", 99).unwrap();
        assert_eq!(all, ["n09", "n10", "n7", "solo", "r1b8", "r1b9", "r2b8", "r2b9"]);
        for list in ["a,", "a,b[", "n[2-1]"] {
            assert_eq!(nodes(list, 99), None, "{list}");
        }
    }
}
