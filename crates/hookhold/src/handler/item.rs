//! Items of the user's tables. Names and values always travel as placeholders, never as expression text.

use hookhold_core::plan::{Action, Condition};
use serde::Serialize;
use serde_dynamo::{AttributeValue, Item};

use super::Failure;

/// A value that did not serialize is reported when the plan is finished, so that builders chain.
type Value = Result<AttributeValue, Failure>;

fn value(value: impl Serialize) -> Value {
    serde_dynamo::to_attribute_value(value).map_err(Failure::bad_plan)
}

/// Names one item of one table.
#[derive(Clone, Debug)]
pub struct ItemKey {
    pub(super) table: String,
    parts: Vec<(String, Value)>,
}

impl ItemKey {
    /// The item of `table` whose partition key `attribute` is `key`.
    pub fn new(table: &str, attribute: &str, key: impl Serialize) -> Self {
        Self { table: table.to_owned(), parts: vec![(attribute.to_owned(), value(key))] }
    }

    /// Adds the sort key.
    #[must_use]
    pub fn and(mut self, attribute: &str, key: impl Serialize) -> Self {
        self.parts.push((attribute.to_owned(), value(key)));
        self
    }

    /// Begins an update that sets an attribute.
    pub fn set(self, attribute: &str, to: impl Serialize) -> Update {
        Update::from(self).set(attribute, to)
    }

    /// Begins an update that adds to a number, which starts at 0.
    pub fn add(self, attribute: &str, amount: impl Serialize) -> Update {
        Update::from(self).add(attribute, amount)
    }

    /// Begins an update that removes an attribute.
    pub fn remove(self, attribute: &str) -> Update {
        Update::from(self).remove(attribute)
    }

    /// The condition that the item exists.
    pub fn exists(self) -> Check {
        Check {
            conditions: vec![Condition::Present(self.parts[0].0.clone())],
            key: self,
            error: None,
        }
    }

    /// The condition that there is no such item.
    pub fn absent(self) -> Check {
        Check {
            conditions: vec![Condition::Absent(self.parts[0].0.clone())],
            key: self,
            error: None,
        }
    }

    /// The condition that an attribute has this value.
    pub fn equals(self, attribute: &str, to: impl Serialize) -> Check {
        self.compare(attribute, "=", value(to))
    }

    /// The condition that an attribute is `least` or more.
    pub fn at_least(self, attribute: &str, least: impl Serialize) -> Check {
        self.compare(attribute, ">=", value(least))
    }

    /// The condition that an attribute is `most` or less.
    pub fn at_most(self, attribute: &str, most: impl Serialize) -> Check {
        self.compare(attribute, "<=", value(most))
    }

    fn compare(self, attribute: &str, operator: &'static str, value: Value) -> Check {
        let condition =
            value.map(|value| Condition::Compare(attribute.to_owned(), operator, value));
        Check {
            key: self,
            error: condition.clone().err(),
            conditions: condition.into_iter().collect(),
        }
    }

    #[doc(hidden)]
    pub fn table(&self) -> &str {
        &self.table
    }

    #[doc(hidden)]
    pub fn attributes(&self) -> Result<Item, Failure> {
        let mut key = Item::default();
        for (name, value) in &self.parts {
            key.insert(name.clone(), value.clone()?);
        }
        Ok(key)
    }

    pub(super) fn action(&self) -> Result<Action, Failure> {
        Ok(Action::on(&self.table, self.attributes()?))
    }
}

/// Something that must hold for an item when the plan is committed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    pub(super) key: ItemKey,
    pub(super) conditions: Vec<Condition>,
    pub(super) error: Option<Failure>,
}

/// Changes to one item, which is created if it does not exist.
#[derive(Clone, Debug)]
#[must_use]
pub struct Update {
    key: ItemKey,
    sets: Vec<(String, Value)>,
    adds: Vec<(String, Value)>,
    removes: Vec<String>,
}

impl From<ItemKey> for Update {
    fn from(key: ItemKey) -> Self {
        Self { key, sets: Vec::new(), adds: Vec::new(), removes: Vec::new() }
    }
}

impl Update {
    /// Sets an attribute.
    pub fn set(mut self, attribute: &str, to: impl Serialize) -> Self {
        self.sets.push((attribute.to_owned(), value(to)));
        self
    }

    /// Adds to a number, which starts at 0.
    pub fn add(mut self, attribute: &str, amount: impl Serialize) -> Self {
        self.adds.push((attribute.to_owned(), value(amount)));
        self
    }

    /// Removes an attribute.
    pub fn remove(mut self, attribute: &str) -> Self {
        self.removes.push(attribute.to_owned());
        self
    }

    pub(super) fn action(self) -> Result<Action, Failure> {
        let mut action = self.key.action()?;
        let mut spell = |changes: Vec<(String, Value)>, joint: &str| {
            let spelled = changes.into_iter().map(|(name, value)| {
                Ok(format!("{}{joint}{}", action.name(&name), action.value(value?)))
            });
            spelled.collect::<Result<Vec<_>, Failure>>()
        };
        let (sets, adds) = (spell(self.sets, " = ")?, spell(self.adds, " ")?);
        let removes = self.removes.iter().map(|name| action.name(name)).collect();
        let clauses: Vec<String> = [("SET", sets), ("ADD", adds), ("REMOVE", removes)]
            .into_iter()
            .filter(|(_, changes)| !changes.is_empty())
            .map(|(verb, changes)| format!("{verb} {}", changes.join(", ")))
            .collect();
        action.update_expression = Some(clauses.join(" "));
        Ok(action)
    }
}
