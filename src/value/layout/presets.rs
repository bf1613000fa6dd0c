use super::Layout;

macro_rules! presets {
    ($($(#[$doc:meta])* $constant:ident $name:literal $text:literal)*) => {
        pub(super) const PRESETS: &[(&str, &str)] = &[$(($name, $text)),*];

        impl Layout {
            $(
                $(#[$doc])*
                #[doc = concat!("\n\n`", $text, "`")]
                pub const $constant: Self = crate::layout!($text);
            )*

            /// Every preset, with the name that the text form knows it by.
            ///
            /// ```
            /// use rimeid::Layout;
            ///
            /// assert!(Layout::presets().any(|preset| preset == ("js", Layout::JS)));
            /// ```
            pub fn presets() -> impl Iterator<Item = (&'static str, Self)> {
                [$(($name, Self::$constant)),*].into_iter()
            }
        }
    };
}

presets! {
    /// 1,024 nodes of 4 million IDs a second each, from 2020 to 2089.
    DEFAULT "default" "time:41,node:10,seq:12,epoch=1577836800000"
    /// 64 nodes of 65 million IDs a second each, from 2020 to 2089.
    WIDE "wide" "time:41,node:6,seq:16,epoch=1577836800000"
    /// 53 bits, exact as a JavaScript number: 32 nodes of 128,000 IDs a second each.
    JS "js" "time:41,node:5,seq:7,epoch=1577836800000"
    /// Twitter's, which Leaf, MyBatis-Plus, Hutool and bwmarrin/snowflake use too.
    TWITTER "twitter" "time:41,datacenter:5,worker:5,seq:12,epoch=1288834974657"
    /// Discord's.
    DISCORD "discord" "time:42,worker:5,process:5,seq:12,epoch=1420070400000"
    /// Instagram's.
    INSTAGRAM "instagram" "time:41,shard:13,seq:10,epoch=1314220021721"
    /// Mastodon's.
    MASTODON "mastodon" "time:48,seq:16,epoch=0"
    /// Sonyflake's, version 1. Version 2 has the epoch 1735689600000.
    SONYFLAKE "sonyflake" "time:39,seq:8,machine:16,epoch=1409529600000,tick=10ms"
    /// The default's limits, with the node above the time. Each node then appends to a part of the
    /// index of its own, so a table that many nodes write to stays compact. IDs of different nodes
    /// do not sort by time.
    CLUSTERED "clustered" "node:10,time:41,seq:12,epoch=1577836800000"
}
