// Whether a text is words with single spaces between them.
exports.isTitle = (text) => /^(\w+ )*\w*$/.test(text);
