//! A request whose values have been given their bytes in a file.

use std::ops::Deref;

use crate::plan::Footprint;
use crate::request::Request;

#[derive(Debug)]
pub(crate) struct Placed<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) footprint: Footprint,
}

impl<'a> Deref for Placed<'a> {
    type Target = Request<'a>;

    #[inline]
    fn deref(&self) -> &Request<'a> {
        self.request
    }
}
