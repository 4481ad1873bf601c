//! Variables, registers and collected results: the values that executions hold.

use std::collections::BTreeMap;

use super::context::Context;
use super::execution::{ExecutionId, size_of_slot};
use super::scheduler::Scheduler;
use super::table::{Row, Table};
use crate::activity::{Flow, Register, Setting, Storable, Template, Variable, parse};
use crate::compile::Vertex;
use crate::expr::Environment;
use crate::limits::INSTANCE_BYTES;
use crate::{Fault, Time, Value};

/// Where a variable is held: an execution, and a position among its variables.
pub(crate) type Place = (ExecutionId, usize);

/// What one round of a `for` gave.
pub(crate) struct Item {
    pub execution: ExecutionId,
    pub position: usize,
    pub value: Value,
}

impl Row for Item {
    fn size(&self) -> usize {
        self.value.size()
    }
}

/// Rows of their own, so that adding one rewrites no others.
#[derive(Default)]
pub(crate) struct Collected {
    pub table: Table<Item>,
    keys: BTreeMap<Place, u64>,
}

impl Collected {
    pub fn index(&mut self, key: u64) {
        let item = &self.table[key];
        self.keys.insert((item.execution, item.position), key);
    }

    pub fn clear(&mut self, id: ExecutionId) {
        for (_, key) in self.keys.extract_if((id, 0)..=(id, usize::MAX), |_, _| true) {
            self.table.remove(key);
        }
    }
}

impl Vertex {
    /// The variables of its executions, in order.
    pub(super) fn held_variables(&self) -> impl Iterator<Item = Variable> {
        self.variables.iter().chain(&self.captures).copied()
    }
}

impl Scheduler<'_> {
    pub(super) fn place_of(&self, variable: Variable, seen_from: ExecutionId) -> Option<Place> {
        let info = self.program.variable(variable);
        self.state.executions.lineage(seen_from).find_map(|(id, execution)| {
            if execution.activity == info.holder {
                return Some((id, info.index));
            }
            let vertex = self.program.vertex(execution.activity);
            let copy = vertex.captures.iter().position(|captured| *captured == variable)?;
            Some((id, vertex.variables.len() + copy))
        })
    }

    fn value_at(&self, (id, index): Place) -> Option<&Value> {
        self.state.executions[id].variables.get(index)?.as_ref()
    }

    pub(super) fn write(&mut self, place @ (id, index): Place, value: Option<Value>) {
        let added = size_of_slot(value.as_ref());
        let variables = &mut self.state.executions.edit(id).variables;
        if variables.len() <= index {
            variables.resize(index + 1, None);
        }
        let earlier = std::mem::replace(&mut variables[index], value);
        self.state.executions.table.resized(size_of_slot(earlier.as_ref()), added);
        self.state.batch.note_write(place, earlier);
    }

    pub(super) fn has_room(&self, bytes: usize) -> Result<(), String> {
        // An instance that is full must still be able to clean up.
        let reserve = if self.state.outcome.is_some() { INSTANCE_BYTES / 2 } else { 0 };
        if self.state.data_bytes() + bytes > INSTANCE_BYTES + reserve {
            return Err(format!("the instance's data would pass its limit of {} MiB", INSTANCE_BYTES >> 20));
        }
        Ok(())
    }
}

impl Context<'_> {
    pub fn read(&self, variable: Variable) -> Value {
        let Scheduler { state, program, .. } = &self.scheduler;
        match variable {
            Variable::INPUT => state.input.clone(),
            Variable::INSTANCE => Value::map([
                ("id".into(), state.identity.id.clone().into()),
                ("workflow".into(), program.name().into()),
                ("version".into(), i64::from(state.identity.version).into()),
            ])
            .unwrap_or_default(),
            _ => {
                let place = self.scheduler.place_of(variable, self.id);
                place.and_then(|place| self.scheduler.value_at(place)).cloned().unwrap_or_default()
            }
        }
    }

    pub fn write(&mut self, variable: Variable, value: Value) -> Flow {
        let Some(place) = self.scheduler.place_of(variable, self.id) else { return Ok(()) };
        let growth = size_of_slot(Some(&value)).saturating_sub(size_of_slot(self.scheduler.value_at(place)));
        if growth > 0 {
            self.make_room(growth)?;
        }
        self.scheduler.write(place, Some(value));
        Ok(())
    }

    /// For values whose room is already made.
    pub(crate) fn write_all(&mut self, values: impl IntoIterator<Item = (Variable, Value)>) {
        for (variable, value) in values {
            if let Some(place) = self.scheduler.place_of(variable, self.id) {
                self.scheduler.write(place, Some(value));
            }
        }
    }

    pub(crate) fn forget(&mut self, variable: Variable) {
        if let Some(place) = self.scheduler.place_of(variable, self.id) {
            self.scheduler.write(place, None);
        }
    }

    /// Gives `tassel.limit` unless the instance may hold that many more bytes. Call it before storing a large value.
    pub fn make_room(&self, bytes: usize) -> Flow {
        self.scheduler.has_room(bytes).map_err(|why| Fault::new(Fault::LIMIT, why))
    }

    pub fn load<T: Storable>(&self, register: Register<T>) -> T {
        T::from_value(self.execution().registers.get(register.index).unwrap_or(&Value::Null))
    }

    pub fn store<T: Storable>(&mut self, register: Register<T>, value: T) {
        let (value, executions) = (value.into_value(), &mut self.scheduler.state.executions);
        let added = size_of_slot(Some(&value));
        let registers = &mut executions.edit(self.id).registers;
        if registers.len() <= register.index {
            registers.resize(register.index + 1, Value::Null);
        }
        let earlier = std::mem::replace(&mut registers[register.index], value);
        executions.table.resized(size_of_slot(Some(&earlier)), added);
    }

    pub(super) fn clear_registers(&mut self) {
        for index in 0..self.execution().registers.len() {
            self.store(Register::new(index), Value::Null);
        }
    }

    /// Keeps a result under a position, without the cost of storing a growing list each time.
    pub fn collect(&mut self, position: usize, value: Value) -> Flow {
        self.make_room(value.size())?;
        let collected = &mut self.scheduler.state.collected;
        let key = collected.table.push(Item { execution: self.id, position, value });
        if let Some(earlier) = collected.keys.insert((self.id, position), key) {
            collected.table.remove(earlier);
        }
        Ok(())
    }

    /// What it has collected, by position.
    pub fn collected(&self) -> Vec<Value> {
        let collected = &self.scheduler.state.collected;
        let keys = collected.keys.range((self.id, 0)..=(self.id, usize::MAX));
        keys.map(|(_, key)| collected.table[*key].value.clone()).collect()
    }

    pub fn evaluate(&mut self, template: &Template) -> Result<Value, Fault> {
        template
            .evaluate(&mut Surroundings(self))
            .map_err(|error| Fault::new(error.fault_kind(), error.to_string()))
    }

    /// Evaluates a condition.
    pub fn test(&mut self, condition: &Template) -> Result<bool, Fault> {
        let value = self.evaluate(condition)?;
        value.as_bool().ok_or_else(|| {
            Fault::expression(format!("a condition: {}", parse::expected("a boolean", &value)))
        })
    }

    pub fn test_optional(&mut self, condition: &Option<Template>) -> Result<Option<bool>, Fault> {
        condition.as_ref().map(|condition| self.test(condition)).transpose()
    }

    pub fn resolve<T: Clone>(&mut self, setting: &Setting<T>) -> Result<T, Fault> {
        setting.resolve(|template| self.evaluate(template))
    }

    pub fn resolve_optional<T: Clone>(&mut self, setting: &Option<Setting<T>>) -> Result<Option<T>, Fault> {
        setting.as_ref().map(|setting| self.resolve(setting)).transpose()
    }
}

/// A context, as an expression sees it.
struct Surroundings<'c, 'a>(&'c mut Context<'a>);

impl Environment<Variable> for Surroundings<'_, '_> {
    fn get(&self, variable: Variable) -> Value {
        self.0.read(variable)
    }

    fn now(&self) -> Time {
        self.0.now()
    }

    fn uuid(&mut self) -> u128 {
        self.0.scheduler.state.draw()
    }

    fn spent(&mut self, steps: usize) {
        self.0.scheduler.state.spent += steps;
    }
}
