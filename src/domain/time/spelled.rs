//! Instants that spell out the weekday and the month, as HTTP, JavaScript and Java print them.

use jiff::{Timestamp, civil::DateTime, fmt::strtime};

use super::zone::Zone;

/// Java has abbreviations for zones that the zone database only gives a number, such as `+08` for Singapore. These
/// are the ones that Java 17 prints, by their minutes east of Greenwich.
const JAVA_ABBREVIATIONS: &[(i32, &str)] = &[
    (-660, "NUT"),
    (-600, "CKT TAHT"),
    (-570, "MART"),
    (-540, "GAMT"),
    (-480, "PST"),
    (-360, "EAST GALT"),
    (-300, "ACT COT EASST ECT PET"),
    (-240, "AMT BOT CLT GYT VET"),
    (-180, "ART BRT CLST CLT FKT GFT PMST PYT ROTT SRT UYT"),
    (-120, "EGT FNT GST PMDT WGT"),
    (-60, "AZOT CVT EGST WGST"),
    (0, "AZOST"),
    (60, "WEST"),
    (120, "CEST"),
    (180, "AST EET MSK SYOT TRT"),
    (210, "IRST"),
    (240, "AMT AZT GET GST MUT RET SAMT SCT"),
    (270, "AFT"),
    (300, "ALMT AQTT MAWT MVT ORAT QOST QYZT TFT TJT TMT UZT VOST YEKT"),
    (330, "IST"),
    (345, "NPT"),
    (360, "BDT BTT IOT KGT OMST XJT"),
    (390, "CCT MMT"),
    (420, "CXT DAVT HOVT ICT KRAT NOVT"),
    (480, "AWST BNT CHOT IRKT MYT SGT ULAT"),
    (525, "ACWST"),
    (540, "PWT TLT YAKT"),
    (600, "CHUT DDUT PGT VLAT"),
    (630, "LHST"),
    (660, "BST KOST LHDT MAGT NCT NFT PONT SAKT SBT SRET VUT"),
    (720, "ANAT FJT GILT MHT NFST NRT PETT TVT WAKT WFT"),
    (765, "CHAST"),
    (780, "PHOT TKT TOT WSST"),
    (825, "CHADT"),
    (840, "LINT"),
];

pub fn parse(text: &str, zone: &Zone) -> Option<Timestamp> {
    with_offset(text).or_else(|| with_abbreviation(text, zone))
}

/// The local time and the zone's abbreviation in `Mon Jul 05 18:30:15 CST 2027`, which Java's `Date` and `date` print.
pub fn split_abbreviation(text: &str) -> Option<(DateTime, &str)> {
    let (rest, year) = text.rsplit_once(' ')?;
    let (before, abbreviation) = rest.rsplit_once(' ')?;
    let local = DateTime::strptime("%a %b %d %H:%M:%S %Y", format!("{before} {year}")).ok()?;
    abbreviation.starts_with(char::is_alphabetic).then_some((local, abbreviation))
}

/// `CST` is China's and Chicago's, so it must be the zone's own. In a repeated hour it also says which time is meant.
fn with_abbreviation(text: &str, zone: &Zone) -> Option<Timestamp> {
    let (local, abbreviation) = split_abbreviation(text)?;
    let candidates = zone.rules().to_ambiguous_timestamp(local);
    [candidates.earlier(), candidates.later()].into_iter().flatten().find(|&instant| {
        let then = zone.rules().to_offset_info(instant);
        let javas = |&(minutes, names): &(i32, &str)| {
            minutes * 60 == then.offset().seconds() && names.split(' ').any(|it| it.eq_ignore_ascii_case(abbreviation))
        };
        let named = match then.abbreviation() {
            own if own.starts_with(['+', '-']) => JAVA_ABBREVIATIONS.iter().any(javas),
            own => own.eq_ignore_ascii_case(abbreviation),
        };
        named && then.offset().to_datetime(instant) == local
    })
}

fn with_offset(text: &str) -> Option<Timestamp> {
    const FORMATS: [&str; 5] = [
        "%a, %d %b %Y %H:%M:%S %z", // HTTP
        "%A, %d-%b-%y %H:%M:%S %z", // HTTP, obsolete
        "%a %b %d %Y %H:%M:%S %z",  // JavaScript's Date
        "%a %b %d %H:%M:%S %z %Y",  // Java's Date, and `date -u`
        "%a %b %d %H:%M:%S %:z %Y", // Java's Date at a fixed offset
    ];
    let text = text.split(" (").next()?.to_ascii_uppercase().replace("UTC", "GMT");
    // URL decoding may have left a space for the `+` of the offset, which comes last or follows GMT.
    let (before, last) = text.rsplit_once(' ')?;
    [text.clone(), format!("{before}+{last}"), text.replace("GMT ", "GMT+")].iter().find_map(|text| {
        let numeric = text.replace("GMT+", "+").replace("GMT-", "-").replace("GMT", "+0000");
        FORMATS.iter().find_map(|format| strtime::parse(format, &numeric).ok()?.to_timestamp().ok())
    })
}
