//! Just enough of C to read pinc's own headers, and to say the same in Rust.

use std::fmt::Write;

/// An exported function.
pub(crate) struct Function {
    pub(crate) name: String,
    /// Each as in C, such as `const char *name`.
    pub(crate) parameters: Vec<String>,
    /// Whether it returns a code; otherwise a text.
    pub(crate) returns_code: bool,
    /// The call that does its work.
    pub(crate) body: String,
}

/// The type and the name.
pub(crate) fn split(parameter: &str) -> (&str, &str) {
    let (c_type, name) = parameter.split_at(parameter.rfind([' ', '*']).expect(parameter) + 1);
    (c_type.trim(), if name == "type" { "datatype" } else { name })
}

/// Characters are a string, unless they are the buffer of some values.
fn parameter_type((c_type, name): (&str, &str)) -> String {
    match c_type {
        "const char *" if name != "buf" => "Text".into(),
        "const char *const *" => "In<Text>".into(),
        "char **" => "Out<*mut c_char>".into(),
        "const char **" => "Out<*const c_char>".into(),
        _ => rust_type(c_type),
    }
}

fn rust_type(c_type: &str) -> String {
    if let Some(target) = c_type.strip_suffix('*').map(str::trim) {
        let constant = target.strip_prefix("const ").filter(|rest| !rest.contains('*'));
        return match constant.or(target.strip_suffix("const")) {
            Some(target) => format!("In<{}>", rust_type(target.trim())),
            None => format!("Out<{}>", rust_type(target)),
        };
    }
    match c_type {
        "int" | "nc_type" | "PINC_CommuxReduceOp" => "i32",
        "PINC_Offset" | "int64_t" | "long" | "long long" => "i64",
        "PINC_Comm" | "PINC_Info" | "PINC_Datatype" | "PINC_Decomp" => "Handle",
        "void" | "PINC_Transport" | "char" | "unsigned char" => "u8",
        "PINC_WaitHook" => "Option<pinc_core::comm::internal::WaitHook>",
        "signed char" => "i8",
        "short" => "i16",
        "unsigned short" => "u16",
        "unsigned int" => "u32",
        "unsigned long long" => "u64",
        "float" => "f32",
        "double" => "f64",
        _ => panic!("the C type `{c_type}` is unknown"),
    }
    .into()
}

impl Function {
    pub(crate) fn prototype(&self) -> String {
        format!("int {}({});", self.name, self.parameters.join(", "))
    }

    pub(crate) fn export(&self) -> String {
        let Self { name, body, .. } = self;
        let parameters = self.parameters.iter().map(|parameter| split(parameter));
        let parameters: Vec<_> =
            parameters.map(|(c, name)| format!("{name}: {}", parameter_type((c, name)))).collect();
        let (result, body) = match self.returns_code {
            true if name.starts_with("pinc_commux") => {
                ("i32", format!("guard_commux({name:?}, &|| {body})"))
            }
            true => ("i32", format!("guard({name:?}, &|| {body})")),
            false => ("*const c_char", body.clone()),
        };
        let parameters = parameters.join(", ");
        format!(
            "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {name}({parameters}) -> {result} \
             {{\n    {body}\n}}\n"
        )
    }
}

fn without_comments(source: &str) -> String {
    let mut parts = source.split("/*");
    let first = parts.next().unwrap_or_default();
    parts.fold(first.into(), |code, part| code + part.split_once("*/").expect(part).1)
}

/// The prototypes of a header. `ncmpix_sync` is done by `ncmpix::sync`, and so on.
pub(crate) fn functions(header: &str) -> Vec<Function> {
    let code = without_comments(header);
    let code: Vec<_> =
        code.lines().filter(|line| !line.starts_with(['#', '}']) && !line.ends_with('{')).collect();
    let function = |statement: &str| {
        let (head, parameters) = statement.trim().strip_suffix(')')?.split_once('(')?;
        let (result, name) = split(head);
        let parameters = parameters.split(',').map(str::trim).filter(|it| *it != "void");
        let parameters: Vec<String> = parameters.map(Into::into).collect();
        let (module, rest) = name.trim_start_matches("pinc_").split_once('_')?;
        let path = match module {
            "ncmpix" | "commux" => format!("{module}::{rest}"),
            _ => format!("pinc::{module}_{rest}"),
        };
        let arguments: Vec<_> = parameters.iter().map(|parameter| split(parameter).1).collect();
        let body = format!("{path}({})", arguments.join(", "));
        Some(Function { name: name.into(), returns_code: result == "int", body, parameters })
    };
    code.join(" ").split(';').filter_map(function).collect()
}

/// Each macro that is a plain integer, and a table of the error codes with their comments.
pub(crate) fn constants(header: &str) -> String {
    let (mut constants, mut codes) = (String::new(), String::new());
    for definition in header.lines().filter_map(|line| line.strip_prefix("#define ")) {
        let Some((name, rest)) = definition.split_once(' ') else { continue };
        let (value, comment) = rest.split_once(" /* ").unwrap_or((rest, ""));
        let value = value.trim().trim_matches(['(', ')']);
        if value.parse::<i32>().is_ok() || value.starts_with("0x") {
            let _ = writeln!(constants, "pub(crate) const {name}: i32 = {value};");
        }
        if let Some(text) = comment.strip_suffix(" */").filter(|_| name.starts_with("NC_")) {
            let _ = writeln!(codes, "    ({name}, c{name:?}, c{text:?}),");
        }
    }
    format!("{constants}const CODES: &[(i32, &CStr, &CStr)] = &[\n{codes}];\n")
}
