//! Whether the offsets in a header that was read keep the variables apart.

use super::{Header, Var};
use crate::error::{Result, ensure};

impl Header {
    /// Record variables are looked at only `with_records`: some writers give them no proper
    /// place until there is a record.
    pub(crate) fn verify(&self, with_records: bool) -> Result<()> {
        let mut vars: Vec<&Var> =
            self.vars.iter().filter(|v| with_records || !v.is_record).collect();
        vars.sort_by_key(|var| var.begin);
        let place = |var: &Var| format!("{} (bytes {} to {})", var.name, var.begin, end(var));
        let (Some(first), Some(last)) = (vars.first(), vars.last()) else { return Ok(()) };

        let header = self.sections.header_len;
        ensure!(
            first.begin >= header,
            Damaged,
            "{} lies in the {header}-byte header",
            place(first)
        );
        for (before, var) in vars.iter().zip(&vars[1..]) {
            ensure!(
                var.is_record || !before.is_record,
                Damaged,
                "the fixed variable {} lies among the records, after {}",
                place(var),
                place(before)
            );
            ensure!(end(before) <= var.begin, Damaged, "{} overlaps {}", place(before), place(var));
        }
        if last.is_record {
            let next = self.sections.record_begin + self.sections.record_size;
            ensure!(
                end(last) <= next,
                Damaged,
                "{} reaches into the next record, at {next}",
                place(last)
            );
        }
        Ok(())
    }
}

fn end(var: &Var) -> u64 {
    var.begin + var.size()
}
