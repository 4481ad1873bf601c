//! The functions that are left to the `cel` crate: their results are small, and it carries its own time zones, so
//! they do not depend on the machine.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, IdedExpr};
use cel::{Context, Env, ExecutionError};

use super::{Body, Function};
use crate::expr::failure::{Failure, Outcome};
use crate::expr::meter::Meter;
use crate::value::{Value, excerpt};

const fn stock(name: &'static str, usage: &'static str, least: usize, most: usize) -> Function {
    Function { name, usage, arity: least..=most, body: Body::Stock }
}

pub static ALL: &[Function] = &[
    stock("format", "text.format(list)", 2, 2),
    stock("getDate", "timestamp.getDate(zone)", 1, 2),
    stock("getDayOfMonth", "timestamp.getDayOfMonth(zone)", 1, 2),
    stock("getDayOfWeek", "timestamp.getDayOfWeek(zone)", 1, 2),
    stock("getDayOfYear", "timestamp.getDayOfYear(zone)", 1, 2),
    stock("getFullYear", "timestamp.getFullYear(zone)", 1, 2),
    stock("getHours", "timestamp.getHours(zone)", 1, 2),
    stock("getMilliseconds", "timestamp.getMilliseconds(zone)", 1, 2),
    stock("getMinutes", "timestamp.getMinutes(zone)", 1, 2),
    stock("getMonth", "timestamp.getMonth(zone)", 1, 2),
    stock("getSeconds", "timestamp.getSeconds(zone)", 1, 2),
    stock("math.bitAnd", "math.bitAnd(a, b)", 2, 2),
    stock("math.bitNot", "math.bitNot(a)", 1, 1),
    stock("math.bitOr", "math.bitOr(a, b)", 2, 2),
    stock("math.bitShiftLeft", "math.bitShiftLeft(a, bits)", 2, 2),
    stock("math.bitShiftRight", "math.bitShiftRight(a, bits)", 2, 2),
    stock("math.bitXor", "math.bitXor(a, b)", 2, 2),
    stock("strings.quote", "strings.quote(text)", 1, 1),
];

/// Building one takes far longer than a call.
static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [cel::extensions::strings, cel::extensions::math] {
        env.add_extension(extension).expect("the crate's own extensions do not clash");
    }
    Arc::new(env)
});

pub fn call(meter: &mut Meter, name: &str, arguments: &[Value]) -> Outcome {
    meter.steps(32)?;
    let arguments = arguments.iter().map(|argument| to_cel(meter, argument)).collect::<Outcome<_>>()?;
    let result = match name.split_once('.') {
        Some((namespace, name)) => invoke(Target::Namespace(namespace), name, arguments)?,
        None => invoke(Target::FirstArgument, name, arguments)?,
    };
    match result {
        cel::Value::Int(int) => Ok(Value::Int(int)),
        cel::Value::String(text) => Ok(Value::text(&text)?),
        _ => Err(Failure::Types),
    }
}

/// What is written before the dot.
enum Target<'a> {
    Nothing,
    Namespace(&'a str),
    FirstArgument,
}

fn invoke(target: Target<'_>, name: &str, arguments: Vec<cel::Value>) -> Outcome<cel::Value> {
    let identifier = |name: &str| IdedExpr { id: 0, expr: Expr::Ident(name.into()) };
    let mut context = Context::with_env(ENV.clone());
    let mut args = Vec::new();
    for (variable, argument) in ["a", "b"].into_iter().zip(arguments) {
        context.add_variable_from_value(variable, argument);
        args.push(identifier(variable));
    }
    let target = match target {
        Target::Nothing => None,
        Target::Namespace(namespace) => Some(Box::new(identifier(namespace))),
        Target::FirstArgument => Some(Box::new(args.remove(0))),
    };
    let call = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.into(), target, args }) };
    context.resolve(&call).map_err(|error| match error {
        ExecutionError::FunctionError { message, .. } => {
            Failure::invalid(format!("`{name}`: {}", excerpt(&message)))
        }
        // The other errors print whole operands.
        _ => Failure::Types,
    })
}

/// Pays for the copy, and for the most that `format` could make of it: a number may print 400 digits.
fn to_cel(meter: &mut Meter, value: &Value) -> Outcome<cel::Value> {
    meter.steps(16)?;
    Ok(match value {
        Value::Null => cel::Value::Null,
        Value::Bool(bool) => cel::Value::Bool(*bool),
        Value::Int(int) => cel::Value::Int(*int),
        Value::Float(float) => cel::Value::Float(*float),
        // From here on, a double would change the cents.
        Value::Decimal(decimal)
            if decimal.to_float().abs() >= 1e13 && Value::number(decimal.to_float())? != *value =>
        {
            let text = decimal.as_str();
            return Err(Failure::invalid(format!(
                "{text} has too many digits for a double: use `string(d.round(places))`"
            )));
        }
        Value::Decimal(decimal) => cel::Value::Float(decimal.to_float()),
        Value::Text(text, _) => meter.bytes(text.len() * 8).map(|()| cel::Value::from(&**text))?,
        Value::List(items) => {
            cel::Value::List(Arc::new(items.iter().map(|item| to_cel(meter, item)).collect::<Outcome<_>>()?))
        }
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| {
                meter.bytes(key.len() * 8)?;
                Ok((key.to_string(), to_cel(meter, value)?))
            });
            #[expect(clippy::disallowed_types, reason = "the `cel` crate takes no other map")]
            let map: std::collections::HashMap<String, cel::Value> = entries.collect::<Outcome<_>>()?;
            map.into()
        }
        Value::Timestamp(_) => invoke(Target::Nothing, "timestamp", vec![value.to_text().into()])?,
        Value::Duration(_) => invoke(Target::Nothing, "duration", vec![value.to_text().into()])?,
    })
}
