//! `for`: one round for each item of a list, some at once.

use super::Sequence;
use crate::activity::{
    Activity, ActivityId, Check, Context, Fields, Flow, Register, Setting, Storable, Template, Variable,
    parse,
};
use crate::compile::{Enclosure, ListKind, Role};
use crate::{Fault, List, Value};

const ITEMS: Register<Value> = Register::new(0);
const STARTED: Register<usize> = Register::new(1);
const PLACES: Register<usize> = Register::new(2);
/// Whether a deferred call will start the next round.
const FILLING: Register<bool> = Register::new(3);
const UNTIL_HOLDS: Register<bool> = Register::new(4);

const ALL: usize = u32::MAX as usize;

pub(crate) struct For {
    items: Template,
    concurrency: Setting<usize>,
    round: ActivityId,
    item: Option<Variable>,
    /// The `index`, and the round's own copy of it, which no step can change.
    positions: Vec<Variable>,
}

/// `collect` and `until` are evaluated here, where they see the round's variables.
struct Round {
    steps: Sequence,
    collect: Option<(Template, Variable)>,
    until: Option<Template>,
}

impl For {
    pub fn check(check: &mut Check, fields: &Fields) -> For {
        check.require(fields, "in");
        let items = check.expression(&fields["in"]);
        if let Some(constant) =
            items.as_constant().filter(|items| !items.is_null() && items.as_list().is_none())
        {
            check.error(fields["in"].span, not_a_list(constant));
        }
        if fields.get("into").is_some() && fields.get("collect").is_none() {
            check.error(
                fields.span_of("into"),
                "the `into` of a `for` needs `collect`, to say what each round gives",
            );
        } else if fields.get("collect").is_none() {
            check.require(fields, "do");
        }
        let concurrency = check.optional(fields, "concurrency", |value| match value.as_str() {
            Some("all") => Ok(ALL),
            _ => {
                parse::positive(value).map_err(|_| parse::expected("a whole number from 1, or `all`", value))
            }
        });
        let concurrency = concurrency.unwrap_or(Setting::fixed(1));
        let first_own = check.next_variable();
        let overlap =
            (concurrency.as_fixed() != Some(&1)).then_some(Enclosure::ConcurrentRound { first_own });
        let (mut item, mut positions) = (None, Vec::new());
        let mut round = |check: &mut Check| -> Box<dyn Activity> {
            item = check.require(fields, "for").map(|name| check.declare(name));
            positions.extend(fields.get("index").map(|name| check.declare(name)));
            let round = Round::check(check, fields);
            positions.extend(round.collect.as_ref().map(|(_, position)| *position));
            Box::new(round)
        };
        let round = check.within(Some(Enclosure::Loop(check.current())), |check| {
            check.within(overlap, |check| check.vertex(Role::Part, |check| check.scope(&mut round)))
        });
        For { items, concurrency, round, item, positions }
    }

    /// Starts the next round if a place is free, or completes if none is left.
    fn advance(&self, cx: &mut Context) -> Flow {
        let (items, position) = (cx.load(ITEMS), cx.load(STARTED));
        let item_count = items.as_list().map_or(0, List::len);
        let free = cx.load(PLACES).saturating_sub(cx.running_children());
        match items.as_list().and_then(|items| items.get(position)) {
            Some(item) if free > 0 => {
                cx.make_room_for_step()?;
                cx.store(STARTED, position + 1);
                if free > 1 && position + 1 < item_count {
                    cx.store(FILLING, true);
                    cx.defer();
                }
                let positions = self.positions.iter().map(|variable| (*variable, position.into_value()));
                let item = self.item.map(|variable| (variable, item.clone()));
                cx.schedule_with(self.round, item.into_iter().chain(positions).collect())
            }
            None if cx.running_children() == 0 => self.finish(cx),
            _ => Ok(()),
        }
    }

    fn finish(&self, cx: &mut Context) -> Flow {
        let collected = Value::list(cx.collected())?;
        cx.complete_with(collected)
    }
}

fn not_a_list(items: &Value) -> String {
    format!("`in`: {}", parse::expected("a list", items))
}

impl Activity for For {
    fn execute(&self, cx: &mut Context) -> Flow {
        let items = cx.evaluate(&self.items)?;
        if items.as_list().is_none() {
            return Err(Fault::expression(not_a_list(&items)));
        }
        let places = cx.resolve(&self.concurrency)?;
        cx.make_room(items.size())?;
        cx.store(ITEMS, items);
        cx.store(PLACES, places);
        self.advance(cx)
    }

    fn proceed(&self, cx: &mut Context) -> Flow {
        cx.store(FILLING, false);
        self.child_ended(cx, self.round)
    }

    fn child_ended(&self, cx: &mut Context, _round: ActivityId) -> Flow {
        if cx.load(UNTIL_HOLDS) {
            cx.cancel_children();
        } else if !cx.load(FILLING) {
            self.advance(cx)?;
        }
        Ok(())
    }

    fn unwound(&self, cx: &mut Context) -> Flow {
        self.finish(cx)
    }

    fn landed(&self, cx: &mut Context, _value: Option<Value>) -> Flow {
        self.finish(cx)
    }
}

impl Round {
    fn check(check: &mut Check, fields: &Fields) -> Round {
        Round {
            steps: Sequence::of(check, ListKind::Plain, &fields["do"]),
            collect: fields
                .get("collect")
                .map(|node| (check.expression(node), check.declare_hiding("<position>"))),
            until: fields.get("until").map(|node| check.condition(node)),
        }
    }

    fn run(&self, cx: &mut Context, next: Option<ActivityId>) -> Flow {
        if let Some(step) = next {
            return cx.schedule(step);
        }
        let collected = match &self.collect {
            Some((template, position)) => {
                Some((usize::from_value(&cx.read(*position)), cx.evaluate(template)?))
            }
            None => None,
        };
        let until_holds = cx.test_optional(&self.until)? == Some(true);
        if let Some((position, value)) = collected {
            cx.parent().collect(position, value)?;
        }
        if until_holds {
            cx.parent().store(UNTIL_HOLDS, true);
        }
        cx.complete()
    }
}

impl Activity for Round {
    fn execute(&self, cx: &mut Context) -> Flow {
        self.run(cx, self.steps.first())
    }

    fn child_ended(&self, cx: &mut Context, child: ActivityId) -> Flow {
        self.run(cx, self.steps.after(child))
    }
}
