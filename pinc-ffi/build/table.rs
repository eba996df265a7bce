//! The typed names: each verb, in each form, for each type.

use crate::c::{Function, split};

pub(crate) const PREFACE: &str = "\
/* Generated from pinc-ffi/build/table.rs by `make header`. Include <pnetcdf_comm.h> instead.
 *
 * A name is ncmpix_VERB_FORM, then perhaps _TYPE, then _all if it is collective.
 *
 *   put, get      at once                       var     the whole variable
 *   iput, iget    queued until a wait           var1    one value
 *   bput          queued, with the data copied  vara    a slab
 *   mput, mget    at once, for many variables   vars    a slab with strides
 *                                               varm    the same, with strides in memory too
 *                                               varn    a list of slabs
 *
 * With no type in the name, the buffer is bufcount items of buftype. A bufcount of -1 stands for
 * as many basic values as are selected, and PINC_DATATYPE_NULL for the variable's own type. */
";

/// The suffix, the C type, and pinc's.
const TYPES: [(&str, &str, &str); 12] = [
    ("text", "char", "Char"),
    ("schar", "signed char", "I8"),
    ("uchar", "unsigned char", "U8"),
    ("short", "short", "I16"),
    ("ushort", "unsigned short", "U16"),
    ("int", "int", "I32"),
    ("uint", "unsigned int", "U32"),
    ("long", "long", "I64"),
    ("float", "float", "F32"),
    ("double", "double", "F64"),
    ("longlong", "long long", "I64"),
    ("ulonglong", "unsigned long long", "U64"),
];

/// The form, and the arrays that it takes.
const FORMS: [(&str, &[&str]); 6] = [
    ("var", &[]),
    ("var1", &["start"]),
    ("vara", &["start", "count"]),
    ("vars", &["start", "count", "stride"]),
    ("varm", &["start", "count", "stride", "imap"]),
    ("varn", &["start", "count"]),
];

const VERBS: [&str; 7] = ["put", "get", "iput", "iget", "bput", "mput", "mget"];

type Type = (&'static str, &'static str, &'static str);

pub(crate) fn functions() -> Vec<Function> {
    let mut functions = attributes();
    for verb in VERBS {
        for form in FORMS.into_iter().filter(|(form, _)| !verb.starts_with('m') || *form != "varn")
        {
            for data_type in [None].into_iter().chain(TYPES.map(Some)) {
                functions.push(data(verb, form, data_type, false));
                if !verb.starts_with(['i', 'b']) {
                    functions.push(data(verb, form, data_type, true));
                }
            }
        }
    }
    functions
}

fn function(name: String, parameters: &str, body: String) -> Function {
    let parameters = parameters.split(", ").map(Into::into).collect();
    Function { name: format!("ncmpix_{name}"), parameters, returns_code: true, body }
}

fn attributes() -> Vec<Function> {
    let mut functions = Vec::new();
    for (suffix, c_type, own) in TYPES.into_iter().chain([("ubyte", "unsigned char", "U8")]) {
        let own = format!("Some(DataType::{own})");
        let which = "int ncid, int varid, const char *name";
        if suffix != "text" {
            functions.push(function(
                format!("put_att_{suffix}"),
                &format!("{which}, nc_type xtype, PINC_Offset len, const {c_type} *buf"),
                format!("ncmpix::put_att_from(ncid, varid, name, xtype, len, buf.cast(), {own})"),
            ));
        }
        functions.push(function(
            format!("get_att_{suffix}"),
            &format!("{which}, {c_type} *buf"),
            format!("ncmpix::get_att_as(ncid, varid, name, buf.cast(), {own})"),
        ));
    }
    functions
}

fn data(
    verb: &str,
    (form, arrays): (&str, &[&str]),
    data_type: Option<Type>,
    all: bool,
) -> Function {
    let (many, writes) = (verb.starts_with('m'), verb.ends_with("put"));
    let c_type = data_type.map_or("void", |(_, c_type, _)| c_type);

    // The parameters of one request, as it is and as an entry of the arrays of many.
    let mut own = vec![("int varid".to_owned(), "const int *varids".to_owned())];
    if form == "varn" {
        own.push(("int num".into(), String::new()));
    }
    for array in arrays {
        let lists = format!("PINC_Offset *const *{array}s");
        own.push((
            if form == "varn" { lists.clone() } else { format!("const PINC_Offset *{array}") },
            lists,
        ));
    }
    let constant = if writes { "const " } else { "" };
    own.push((format!("{constant}{c_type} *buf"), format!("{c_type} *const *bufs")));
    if data_type.is_none() {
        own.push(("PINC_Offset bufcount".into(), "const PINC_Offset *bufcounts".into()));
        own.push(("PINC_Datatype buftype".into(), "const PINC_Datatype *buftypes".into()));
    }
    let mut parameters = vec!["int ncid"];
    parameters.extend(many.then_some("int num"));
    parameters.extend(own.iter().map(|(one, entry)| if many { entry.as_str() } else { one }));
    parameters.extend(verb.starts_with(['i', 'b']).then_some("int *request"));

    let place = match form {
        "var" => "Place::Whole".into(),
        "var1" => "Place::Element(start.input())".into(),
        "varn" => "Place::List { num, starts, counts }".into(),
        _ => {
            let field = |name| match arrays.contains(&name) {
                true => format!("{name}: {name}.input()"),
                false => format!("{name}: In::default()"),
            };
            format!(
                "Place::Slab {{ {} }}",
                ["start", "count", "stride", "imap"].map(field).join(", ")
            )
        }
    };
    let buffer = match data_type {
        Some((.., own)) => format!("Buffer::typed(buf.address(), DataType::{own})"),
        None => "Buffer::flexible(buf.address(), bufcount, buftype)".into(),
    };
    let item = format!("Item {{ varid, place: {place}, buffer: {buffer} }}");
    let direction = if writes { "Put" } else { "Get" };
    let body = match verb {
        "put" | "get" => format!("data::now(ncid, Verb::{direction}, {all}, 1, &|_| Ok({item}))"),
        "iput" | "iget" => format!("data::post(ncid, Verb::{direction}, {item}, request)"),
        "bput" => format!("data::post(ncid, Verb::BufferedPut, {item}, request)"),
        _ => {
            // Each array has `num` entries, and `i` stays below that.
            let entry = |(one, entry): &(String, String)| match (split(one).1, split(entry).1) {
                (one @ ("start" | "count" | "stride" | "imap"), list) => {
                    format!("let {one} = unsafe {{ {list}.at_or_null(i) }};")
                }
                (one, list) => format!("let {one} = unsafe {{ {list}.at(i, {list:?}) }}?;"),
            };
            let entries: String = own.iter().map(entry).collect();
            format!(
                "data::now(ncid, Verb::{direction}, {all}, num, &|i| {{ {entries} Ok({item}) }})"
            )
        }
    };
    let suffix = data_type.map_or(String::new(), |(suffix, ..)| format!("_{suffix}"));
    function(
        format!("{verb}_{form}{suffix}{}", if all { "_all" } else { "" }),
        &parameters.join(", "),
        body,
    )
}
