// Holds a TOML file to connectors.schema.json, as an editor does, and prints the errors.
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { parse } from "smol-toml";

const ajv = new Ajv({ strict: false });
const schema = JSON.parse(readFileSync("../../connectors.schema.json"));
ajv.validate(schema, parse(readFileSync(JSON.parse(process.argv[2]), "utf8")));
console.log(JSON.stringify(ajv.errors ?? []));
