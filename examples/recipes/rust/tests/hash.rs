fn fnv1a(text: &str) -> u64 {
    text.bytes().fold(0xcbf29ce484222325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100000001b3))
}

fn main() {
    for text in ["", "a", "crosslane"] {
        println!("{:016x} {:?}", fnv1a(text), text);
    }
}
