//! The numbers that Rust and the Lua scripts must agree on. `lua/assemble.rs` writes them into the scripts.

/// Declares an enum of bytes. Lua names a variant in capitals: `Status::LeaseHeld` is `Status.LEASE_HELD`.
macro_rules! shared_with_lua {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident $(= $number:literal)?,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$meaning])* $variant $(= $number)?,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}

shared_with_lua! {
    /// The fields of a header's fixed part, in stored order. Numbers are little-endian.
    Field {
        Version,
        Flags,
        /// Of the whole header.
        Length,
        /// Of the body.
        Size,
        Deadline,
        Ceiling,
        Etag,
        GroupsLength,
        ZoneLength,
        TypeLength,
    }
}

impl Field {
    pub const fn width(self) -> usize {
        match self {
            Self::Version | Self::Flags | Self::ZoneLength | Self::TypeLength => 1,
            Self::Length | Self::GroupsLength => 2,
            Self::Size => 4,
            Self::Deadline | Self::Ceiling => 6,
            Self::Etag => 8,
        }
    }

    pub const fn offset(self) -> usize {
        match self as usize {
            0 => 0,
            place => Self::ALL[place - 1].end(),
        }
    }

    pub const fn end(self) -> usize {
        self.offset() + self.width()
    }
}

/// The stored format's number.
pub const VERSION: u8 = 1;
/// Bodies go through Lua at about 1 µs a KB, so a script stops early once it has copied this much.
pub const MAX_COPIED_BYTES: usize = 1 << 20;
pub const FIXED_BYTES: usize = Field::TypeLength.end();

shared_with_lua! {
    /// The bits of `Field::Flags`.
    Flag {
        Notify = 1,
        Counter = 2,
        Grouped = 4,
        /// Not an entry, but the placeholder of a lease.
        Lease = 8,
        /// Not an entry, but the result of an increment or a charge, kept for its idempotency key.
        Receipt = 16,
        /// It serves as a stand-in after its deadline. `stand_in.rs` says what its zone field holds.
        Stale = 32,
    }
}

shared_with_lua! {
    /// A counter or a quota has no content encoding, and may keep a note in its place: byte 0, one of these, then the
    /// note. Those two bytes are neither a header's value nor UTF-8, so a version that knows no notes shows nothing.
    Note {
        /// When a counter began, in six bytes.
        Start = 255,
        /// A quota's windows.
        Quota = 254,
    }
}

shared_with_lua! {
    /// What the write script can do to one key.
    Op {
        Put,
        Increment,
        Charge,
        Delete,
        SetDeadline,
        TakeLease,
        ReleaseLease,
        Get,
        Inspect,
    }
}

shared_with_lua! {
    /// How one operation of the write script turned out. A deadline and a number follow it.
    /// For a charge, the number of `Counted`, `Replayed` and `LimitReached` is the length of the windows that follow.
    Status {
        Done,
        Missing,
        ConditionFailed,
        LeaseLost,
        /// One of the put's groups was cut off after its value was read.
        CutOff,
        /// The rule's deadline is not in the future.
        Passed,
        /// The number is the counter's new value.
        Counted,
        /// The number is the value that the first increment with this idempotency key gave.
        Replayed,
        /// The number is the counter's unchanged value.
        LimitReached,
        /// The idempotency key was used for another call.
        Mismatch,
        /// The counter that a refund is for has ended.
        WindowOver,
        /// Redis is full, and the operation would have had to write.
        Full,
        NotACounter,
        NotAQuota,
        Overflow,
        /// A lease was asked for, but the entry is there.
        Present,
        LeaseHeld,
        /// The number is the length of what follows: the lease's generation and holder.
        Leased,
        /// The batch's answer has no room for this value.
        NoRoom,
        /// The number is the length of what follows: the stored entry, or just its header.
        Found,
        /// The operation raised an error, perhaps midway. The number is the length of the message that follows.
        Failed,
        /// Not read, because the entry is larger than the round was charged for. The number is its length.
        /// It is sent again.
        TooLarge,
        /// Not applied, because its period was closed at the deadline. It is sent again.
        PeriodClosed,
        /// Not applied, because it met a stored time far ahead of the round's, which is the deadline. It is sent again.
        Ahead,
        /// Not an outcome, but one byte after one: the operation changed an entry that Redis may not evict.
        Mark,
    }
}

shared_with_lua! {
    /// What the import script does with one write.
    Restore {
        Webhook,
        LogStart,
        LoggedEvent,
        Rule,
        Cutoffs,
        /// Makes room for a large value under a key of its own, the stage. Its parts follow, and then the entry.
        Stage,
        Part,
        Entry,
        Receipt,
        LaterEvent,
        Schedule,
        End,
        /// An entry that has ended since, and owes no event. It is only counted.
        Nothing,
    }
}
