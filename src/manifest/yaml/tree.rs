//! Builds a JSON value from the parser's events, resolving aliases and merge keys within the limits.

use std::{collections::HashMap, io::BufReader};

use libyaml_safer::{Encoding, Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};
use serde_json::{Map, Value};

use super::{piece::Piece, scalar::Scalar, syntax};
use crate::manifest::{
    document::{Document, DocumentPlace, ONCE_PER_OBJECT, may_be_list},
    limits::{self, Budget},
    problem::Fault,
    weight::{Scale, Weight},
};

/// The piece's document, or `None` if it holds only comments.
pub(super) fn build<'a>(
    parser: &mut Parser<BufReader<&'a [u8]>>,
    piece: Piece<'a>,
    budget: &mut Budget,
) -> Result<Option<Document>, Fault> {
    parser.reset();
    parser.set_input(piece.reader());
    parser.set_encoding(Encoding::Utf8);
    let builder = Builder {
        parser,
        piece,
        budget,
        alias_bytes_left: limits::alias_bytes(piece.text.len()),
        scale: Scale::starting_on(piece.first_line),
        anchors: HashMap::new(),
        anchored: Vec::new(),
        place: DocumentPlace::default(),
        items: Vec::new(),
    };
    builder.document()
}

/// A scalar is not converted until it is known whether it is a key or a value.
#[derive(Clone)]
enum Content {
    Scalar(Scalar),
    Collection(Value),
}

#[derive(Clone, Copy, Default)]
struct Extent {
    weight: Weight,
    levels: usize,
}

impl Extent {
    fn enclose(&mut self, child: Self) {
        self.weight += child.weight;
        self.levels = self.levels.max(child.levels + 1);
    }
}

/// The parts of a document whose places are recorded.
#[derive(Clone, Copy, PartialEq)]
enum NodeRole {
    Root,
    Items,
    Item,
    Other,
}

#[derive(Clone, Copy)]
struct Context {
    role: NodeRole,
    /// How many collections are open.
    depth: usize,
    in_flow: bool,
}

impl Context {
    fn inside(self, is_flow: bool) -> Result<Self, Fault> {
        if self.depth >= limits::DEPTH {
            return Err(limits::too_deep());
        }
        Ok(Self { role: NodeRole::Other, depth: self.depth + 1, in_flow: self.in_flow || is_flow })
    }
}

struct Builder<'a, 'b> {
    parser: &'b mut Parser<BufReader<&'a [u8]>>,
    piece: Piece<'a>,
    budget: &'b mut Budget,
    alias_bytes_left: usize,
    /// Weighs the list item that is being read, or else the document.
    scale: Scale,
    /// An anchor takes effect where its node starts, so the name points to a slot that is filled where the node ends.
    anchors: HashMap<String, usize>,
    anchored: Vec<Option<(Content, Extent)>>,
    place: DocumentPlace,
    items: Vec<DocumentPlace>,
}

impl Builder<'_, '_> {
    fn next(&mut self) -> Result<Event, Fault> {
        self.parser.parse().map_err(|error| syntax::explain(&error, self.piece))
    }

    fn document(mut self) -> Result<Option<Document>, Fault> {
        let _stream_start = self.next()?;
        if matches!(self.next()?.data, EventData::StreamEnd) {
            return Ok(None);
        }
        let root = self.next()?;
        let line = self.piece.line_of(root.start_mark);
        (self.place.line, self.scale) = (Some(line), Scale::starting_on(line));
        let (value, _) = self.value(root, Context { role: NodeRole::Root, depth: 0, in_flow: false })?;

        let end = self.next()?;
        let fault = match (end.data, self.next()) {
            (_, Ok(Event { data: EventData::StreamEnd, .. })) => {
                return Ok(Some(Document { value, place: self.place, items: self.items }));
            }
            (EventData::DocumentEnd { implicit: false }, _) => {
                Fault::new("content follows `...`, and kubectl would drop it", "put a `---` line after the `...`")
            }
            (_, Err(fault)) => fault,
            (_, Ok(_)) => Fault::new(
                "kubectl would miss this `---` and drop what follows, as the line above does not end in a line feed",
                "save the file with LF or CRLF line endings",
            ),
        };
        Err(fault.on_line(self.piece.line_of(end.start_mark)))
    }

    fn value(&mut self, event: Event, context: Context) -> Result<(Value, Extent), Fault> {
        let line = self.piece.line_of(event.start_mark);
        let value = self.node(event, context).and_then(|(content, extent)| match content {
            Content::Scalar(scalar) => Ok((scalar.into_value()?, extent)),
            Content::Collection(value) => Ok((value, extent)),
        });
        value.map_err(|fault| fault.on_line(line))
    }

    fn key(&mut self, event: Event, context: Context) -> Result<(String, Extent), Fault> {
        let line = self.piece.line_of(event.start_mark);
        let key = self.node(event, context).and_then(|(content, extent)| match content {
            Content::Scalar(scalar) => Ok((scalar.into_key()?, extent)),
            Content::Collection(_) => {
                Err(Fault::new("a key is a map or a list, as in an unrendered `{{ }}`", syntax::RENDER_TEMPLATE))
            }
        });
        key.map_err(|fault| fault.on_line(line))
    }

    fn node(&mut self, event: Event, context: Context) -> Result<(Content, Extent), Fault> {
        let (slot, content, extent) = match event.data {
            EventData::Alias { anchor } => return self.alias(&anchor, context),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let written = self.piece.text.get(event.start_mark.index as usize..event.end_mark.index as usize);
                check_kubectl_reads(written.unwrap_or_default(), style, context)?;
                let scalar = match tag {
                    Some(tag) => Scalar::tagged(&tag, value)?,
                    None if style == ScalarStyle::Plain => Scalar::plain(value),
                    None => Scalar::Text(value),
                };
                let weight = if let Scalar::Text(text) = &scalar { Weight::text(text.len()) } else { Weight::WORD };
                self.scale.add(weight)?;
                (self.open(anchor), Content::Scalar(scalar), Extent { weight, levels: 0 })
            }
            EventData::SequenceStart { anchor, style, .. } => {
                let slot = self.open(anchor);
                let (value, extent) = self.sequence(context.role, context.inside(style == SequenceStyle::Flow)?)?;
                (slot, Content::Collection(value), extent)
            }
            EventData::MappingStart { anchor, style, .. } => {
                let slot = self.open(anchor);
                let (value, extent) = self.mapping(context.role, context.inside(style == MappingStyle::Flow)?)?;
                (slot, Content::Collection(value), extent)
            }
            _ => return Err(Fault::new("invalid YAML: a value is missing", "check the brackets and indentation")),
        };
        if let Some(slot) = slot {
            self.pay_for_copy(extent)?;
            self.anchored[slot] = Some((content.clone(), extent));
        }
        Ok((content, extent))
    }

    fn sequence(&mut self, role: NodeRole, inside: Context) -> Result<(Value, Extent), Fault> {
        let mut values = Vec::new();
        let mut extent = Extent { weight: Weight::LIST, levels: 1 };
        self.scale.add(extent.weight)?;
        loop {
            let event = self.next()?;
            if matches!(event.data, EventData::SequenceEnd) {
                return Ok((Value::Array(values), extent));
            }
            let (value, child) =
                if role == NodeRole::Items { self.item(event, inside)? } else { self.value(event, inside)? };
            extent.enclose(child);
            values.push(value);
        }
    }

    fn item(&mut self, event: Event, context: Context) -> Result<(Value, Extent), Fault> {
        let line = self.piece.line_of(event.start_mark);
        self.items.push(DocumentPlace { line: Some(line), repeat: None });
        let of_the_list = std::mem::replace(&mut self.scale, Scale::starting_on(line));
        let (item, extent) = self.value(event, Context { role: NodeRole::Item, ..context })?;
        self.scale = of_the_list;
        if item["metadata"]["name"].is_null() {
            self.scale.add_nameless_item(extent.weight)?;
        }
        Ok((item, extent))
    }

    fn mapping(&mut self, role: NodeRole, inside: Context) -> Result<(Value, Extent), Fault> {
        let mut map = Map::new();
        let mut extent = Extent { weight: Weight::MAP, levels: 1 };
        self.scale.add(extent.weight)?;
        // Tracked apart from `map`, because a key that overrides a merged key is not a duplicate.
        let mut written = [false; ONCE_PER_OBJECT.len()];
        loop {
            let event = self.next()?;
            if matches!(event.data, EventData::MappingEnd) {
                return Ok((Value::Object(map), extent));
            }
            let line = self.piece.line_of(event.start_mark);
            if is_merge_key(&event.data) {
                extent.enclose(self.merge(&mut map, inside).map_err(|fault| fault.on_line(line))?);
                continue;
            }
            let (key, key_extent) = self.key(event, inside)?;
            if let Some(place) = self.place_of(role)
                && let Some(index) = ONCE_PER_OBJECT.iter().position(|once| *once == key)
                && std::mem::replace(&mut written[index], true)
            {
                place.repeat.get_or_insert(line);
            }
            let is_items =
                role == NodeRole::Root && key == "items" && may_be_list(map.get("kind").and_then(Value::as_str));
            let role = if is_items { NodeRole::Items } else { NodeRole::Other };
            let event = self.next()?;
            let (value, value_extent) = self.value(event, Context { role, ..inside })?;
            extent.enclose(key_extent);
            extent.enclose(value_extent);
            map.insert(key, value);
        }
    }

    fn place_of(&mut self, role: NodeRole) -> Option<&mut DocumentPlace> {
        match role {
            NodeRole::Root => Some(&mut self.place),
            NodeRole::Item => self.items.last_mut(),
            NodeRole::Items | NodeRole::Other => None,
        }
    }

    /// Unlike the YAML specification, go-yaml lets `<<` overwrite the keys above it. In a list the first map wins.
    fn merge(&mut self, map: &mut Map<String, Value>, context: Context) -> Result<Extent, Fault> {
        let event = self.next()?;
        let is_alias = matches!(event.data, EventData::Alias { .. });
        let (value, extent) = self.value(event, context)?;
        let sources = match value {
            Value::Array(sources) if !is_alias => sources,
            single => vec![single],
        };
        for source in sources.into_iter().rev() {
            let Value::Object(entries) = source else {
                return Err(Fault::new(
                    "`<<` can only merge maps",
                    "give it a map, an alias of one, or a list of those",
                ));
            };
            map.extend(entries);
        }
        Ok(extent)
    }

    fn open(&mut self, anchor: Option<String>) -> Option<usize> {
        let slot = self.anchored.len();
        self.anchors.insert(anchor?, slot);
        self.anchored.push(None);
        Some(slot)
    }

    fn alias(&mut self, name: &str, context: Context) -> Result<(Content, Extent), Fault> {
        // The name is not shown: it may be a password that starts with `*`.
        let &slot = self.anchors.get(name).ok_or_else(|| {
            Fault::new(
                "an alias (`*`) has no anchor above it in the same document",
                "define the anchor, or put the value in quotes",
            )
        })?;
        let circular = || Fault::new("an alias (`*`) is inside the value that it refers to", "write the value out");
        let extent = self.anchored[slot].as_ref().ok_or_else(circular)?.1;
        if context.depth + extent.levels > limits::DEPTH {
            return Err(limits::too_deep());
        }
        self.pay_for_copy(extent)?;
        self.scale.add(extent.weight)?;
        self.anchored[slot].clone().ok_or_else(circular)
    }

    fn pay_for_copy(&mut self, extent: Extent) -> Result<(), Fault> {
        self.alias_bytes_left = self.alias_bytes_left.checked_sub(extent.weight.memory).ok_or_else(|| {
            Fault::new("aliases expand this document to more than 100 times its size", "use fewer nested aliases")
        })?;
        self.budget.spend(extent.weight.memory)
    }
}

fn is_merge_key(event: &EventData) -> bool {
    matches!(event, EventData::Scalar { value, tag, plain_implicit, .. }
        if value == "<<" && (*plain_implicit || tag.as_deref() == Some("tag:yaml.org,2002:merge")))
}

/// Refuses the two forms that libyaml-safer reads and kubectl does not, so that kubectl can always take a set back.
fn check_kubectl_reads(written: &str, style: ScalarStyle, context: Context) -> Result<(), Fault> {
    match style {
        ScalarStyle::Plain if context.in_flow && written.contains('?') => Err(Fault::new(
            "kubectl does not read an unquoted `?` inside brackets or braces",
            "put the value in quotes",
        )),
        ScalarStyle::DoubleQuoted
            if written.contains('\\') && written.split(r"\\").any(|part| part.contains(r"\/")) =>
        {
            Err(Fault::new(r"kubectl does not read the escape `\/` in YAML", "remove the backslash"))
        }
        _ => Ok(()),
    }
}
