//! Whether the offsets in a header that was read keep the variables apart.

use super::{Header, Var};
use crate::Error;
use crate::error::{Result, error};

impl Header {
    /// Record variables are looked at only `with_records`: some writers give them no proper
    /// place until there is a record.
    pub(crate) fn verify(&self, with_records: bool) -> Result<()> {
        self.misplaced(with_records).next().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Each variable that begins where it must not, and why.
    pub(super) fn misplaced(&self, with_records: bool) -> impl Iterator<Item = (usize, Error)> {
        let mut order = Vec::from_iter(0..self.vars.len());
        order.retain(|&index| with_records || !self.vars[index].is_record);
        order.sort_by_key(|&index| self.vars[index].begin);
        let mut before = None;
        order.into_iter().filter_map(move |index| {
            let var = &self.vars[index];
            Some((index, self.misplacement(var, before.replace(var))?))
        })
    }

    fn misplacement(&self, var: &Var, before: Option<&Var>) -> Option<Error> {
        let place = |var: &Var| format!("{} (bytes {} to {})", var.name, var.begin, end(var));
        let header = self.sections.header_len;
        let next = self.sections.record_begin + self.sections.record_size;
        Some(match before {
            _ if var.begin < header => {
                error!(Damaged, "{} lies in the {header}-byte header", place(var))
            }
            Some(before) if before.is_record && !var.is_record => error!(
                Damaged,
                "the fixed variable {} lies among the records, after {}",
                place(var),
                place(before)
            ),
            Some(before) if end(before) > var.begin => {
                error!(Damaged, "{} overlaps {}", place(before), place(var))
            }
            _ if var.is_record && end(var) > next => {
                error!(Damaged, "{} reaches into the next record, at {next}", place(var))
            }
            _ => return None,
        })
    }
}

pub(super) fn end(var: &Var) -> u64 {
    var.begin + var.size()
}
