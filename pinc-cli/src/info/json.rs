//! A file's description for scripts.

use pinc_core::internal::tools;
use pinc_core::{Attribute, DataType, Global, Variable};
use serde_json::{Map, Value as Json, json};

use super::Survey;
use crate::number;

pub(super) fn of(survey: &Survey<'_>) -> Json {
    let file = &survey.input.file;
    let dimensions = file
        .dimensions()
        .map(|dim| (dim.name(), json!({"length": dim.len(), "unlimited": dim.is_unlimited()})));
    let vars = survey.vars.iter().enumerate();
    let mut all =
        json!({"path": file.path().to_string_lossy(), "format": file.format().to_string()});
    if let Some(layout) = &survey.layout {
        all["layout"] = json!(layout);
    }
    if file.groups().len() > 0 {
        all["groups"] = Json::from_iter(file.groups());
    }
    all["dimensions"] = by_name(dimensions);
    all["variables"] = by_name(vars.map(|(index, var)| (var.name(), variable(survey, var, index))));
    all["attributes"] = attributes(file.attributes(Global).unwrap_or_default());
    all
}

/// Of equal names the first counts, as in a look-up.
fn by_name<'a>(items: impl Iterator<Item = (&'a str, Json)>) -> Json {
    let mut object = Map::new();
    items.for_each(|(name, item)| _ = object.entry(name).or_insert(item));
    object.into()
}

fn variable(survey: &Survey<'_>, var: &Variable<'_>, index: usize) -> Json {
    let mut all = json!({
        "type": var.data_type().to_string(),
        "dimensions": Vec::from_iter(var.dimensions().map(|dim| dim.name())),
        "shape": var.shape(),
        "attributes": attributes(var.attributes()),
    });
    if survey.layout.is_some() && survey.input.file.format().is_netcdf4() {
        let encoding = var.encoding();
        all["layout"] = json!({"chunks": encoding.chunks, "filters": super::filters(&encoding)});
    } else if survey.layout.is_some() {
        let place = tools::place(&survey.input.file, var.id());
        all["layout"] = json!({"offset": place.start, "size": place.end - place.start});
    }
    if let Some(found) = survey.statistics.get(index).filter(|_| var.data_type().is_value()) {
        let [min, max, mean] = found.figures(var).map_or([None; 3], |it| it.map(Some));
        all["stats"] = json!({
            "count": var.len(),
            "min": min.map(number::json),
            "max": max.map(number::json),
            "mean": mean.map(number::json),
            "fill": found.fills,
            "nan": found.nans,
        });
    }
    all
}

fn attributes(attributes: &[Attribute]) -> Json {
    by_name(attributes.iter().map(|attribute| {
        let numbers = |_| number::all(attribute).into_iter().map(number::json).collect();
        let value = match attribute.data_type() {
            DataType::String => attribute.strings().map_or(Json::Null, Json::from_iter),
            _ => attribute.text().map_or_else(numbers, Json::from),
        };
        (attribute.name(), json!({"type": attribute.data_type().to_string(), "value": value}))
    }))
}
