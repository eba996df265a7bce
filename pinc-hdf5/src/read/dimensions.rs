//! Finds each variable's dimensions, as libnetcdf does.

use std::collections::HashMap;

use crate::error::ensure;
use crate::{Catalog, Dimension, Layout, PerAxis, Result};

/// A dataset that stands for a dimension.
pub(super) struct Scale {
    pub(super) address: u64,
    pub(super) id: Option<u64>,
    pub(super) dimension: Dimension,
}

/// What a dataset says about its axes. Writers leave out either list, or both.
pub(super) struct Axes {
    pub(super) scales: Vec<Option<u64>>,
    pub(super) ids: Vec<u64>,
    pub(super) unlimited: PerAxis<bool>,
}

pub(super) fn connect(catalog: &mut Catalog, mut scales: Vec<Scale>, axes: &[Axes]) -> Result<()> {
    let mut next_id = 0;
    for scale in &mut scales {
        next_id = next_id.max(scale.id.get_or_insert(next_id).saturating_add(1));
    }
    scales.sort_by_key(|scale| scale.id);
    let by_address: HashMap<_, _> = scales.iter().map(|it| it.address).zip(0..).collect();
    let by_id: HashMap<_, _> = scales.iter().map(|it| it.id).zip(0..).collect();
    let Catalog { dims, vars, groups, obstacle, .. } = catalog;
    dims.extend(scales.into_iter().map(|scale| scale.dimension));
    let mut by_size = HashMap::<_, Vec<usize>>::new();
    for (id, dim) in dims.iter_mut().enumerate() {
        dim.is_unlimited |= dim.len == 0;
        by_size.entry((dim.group, dim.len, dim.is_unlimited)).or_default().push(id);
    }

    // An axis with no dimension gets one of the same length, or a new one. Inner groups go first.
    let mut last_inside = Vec::from_iter(0..groups.len());
    for (id, group) in groups.iter().enumerate().rev() {
        last_inside[group.parent] = last_inside[group.parent].max(last_inside[id]);
    }
    let mut order = Vec::from_iter(vars.iter_mut().zip(axes));
    order.sort_by_key(|(var, _)| (last_inside[var.group], usize::MAX - var.group));
    for (var, Axes { scales, ids, unlimited }) in order {
        for (axis, &len) in var.dataset.extent.iter().enumerate() {
            let attached = scales.get(axis).and_then(|&scale| by_address.get(&scale?));
            let named = ids.get(axis).and_then(|&id| by_id.get(&Some(id)));
            let dim = attached.or(named).copied().unwrap_or_else(|| {
                obstacle.get_or_insert(format!("the dataset `{}`, with no dimensions", var.name));
                let (group, is_unlimited) = (var.group, unlimited[axis] || len == 0);
                let alike = by_size.entry((group, len, is_unlimited)).or_default();
                alike.iter().copied().find(|dim| !var.dims.contains(dim)).unwrap_or_else(|| {
                    let name = format!("phony_dim_{}", dims.len());
                    alike.push(dims.len());
                    dims.push(Dimension { group, name, len, is_unlimited });
                    dims.len() - 1
                })
            });
            var.dims.push(dim);
        }
    }

    dims.iter_mut().filter(|dim| dim.is_unlimited).for_each(|dim| dim.len = 0);
    for var in vars.iter() {
        for (&dim, &len) in var.dims.iter().zip(&var.dataset.extent) {
            let Dimension { name, len: longest, is_unlimited, .. } = &mut dims[dim];
            *longest = if *is_unlimited { len.max(*longest) } else { *longest };
            ensure!(*longest < 1 << 63, Damaged, "the dimension `{name}` is longer than 2^63");
        }
    }
    for var in vars {
        let is_chunked = matches!(var.dataset.layout, Layout::Chunked(_));
        let mut axes = var.dims.iter().map(|&dim| &dims[dim]).zip(&var.dataset.extent);
        if axes.any(|(dim, &len)| if dim.is_unlimited { !is_chunked } else { dim.len != len }) {
            obstacle.get_or_insert(format!("`{}`, which does not match its dimensions", var.name));
        }
    }
    Ok(())
}
