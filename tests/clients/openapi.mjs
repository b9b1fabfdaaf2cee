// Makes the replies of a mock valid by the service's own OpenAPI description. Its argument is
// `github` or `figma`.
//
// It reads {"/route": reply} on stdin. Each reply gives only the fields that its test cares about.
// This fills in the other required ones, fails on any route, query parameter, field or value that the
// description does not have, and prints the result.
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { parse } from "yaml";

const [read, file] = {
  github: [JSON.parse, "@octokit/openapi/generated/api.github.com.json"],
  figma: [parse, "@figma/rest-api-spec/openapi/openapi.yaml"],
}[process.argv[2]];
const spec = read(readFileSync(`node_modules/${file}`, "utf8"), (_, it) => {
  if (!it?.nullable) return it;
  // Ajv takes `nullable` only beside a `type`, and wants null listed in an `enum` as well.
  if (!it.type) return { ...it, nullable: undefined };
  return it.enum ? { ...it, enum: [...it.enum, null] } : it;
});
const ajv = new Ajv({ strict: false, validateFormats: false });
ajv.addSchema({ components: { schemas: spec.components.schemas } }, "spec");

const resolve = (it) =>
  it.$ref
    ? resolve(
        it.$ref
          .split("/")
          .slice(1)
          .reduce((at, key) => at[key], spec),
      )
    : it;

/** A schema with the parts of its `allOf` as one. */
function merged(reference) {
  const { allOf = [], ...own } = resolve(reference);
  if (allOf.length === 0) return own;
  const parts = [...allOf.map(merged), own];
  const properties = Object.assign({}, ...parts.map((part) => part.properties).reverse());
  return Object.assign({}, ...parts, { properties, required: parts.flatMap((part) => part.required ?? []) });
}

function complete(reference, given, where) {
  const schema = merged(reference);
  const isNullable = schema.nullable || schema.type?.includes("null");
  if (given === null || (given === undefined && isNullable)) return null;
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) {
    const fits = ({ properties = {} }) =>
      Object.entries(given ?? {}).every(
        ([name, value]) => properties[name] && (properties[name].enum?.includes(value) ?? true),
      );
    return complete(choices.map(merged).find(fits) ?? choices[0], given, where);
  }
  if (schema.type === "array") {
    return (given ?? []).map((item) => complete(schema.items, item, where));
  }
  if (given && !schema.properties && schema.additionalProperties?.properties) {
    const entry = ([key, value]) => [key, complete(schema.additionalProperties, value, `${where}.${key}`)];
    return Object.fromEntries(Object.entries(given).map(entry));
  }
  if (!schema.properties) {
    const blank = { integer: 1, number: 1, boolean: false, object: {} };
    const text = schema.format === "date-time" ? "2026-01-01T00:00:00Z" : "";
    return given ?? schema.enum?.[0] ?? blank[schema.type] ?? text;
  }
  const names = [...(schema.required ?? []), ...Object.keys(given ?? {})];
  const fields = names.map((name) => {
    if (!schema.properties[name]) throw new Error(`${where} has no ${name}`);
    return [name, complete(schema.properties[name], given?.[name], `${where}.${name}`)];
  });
  return Object.fromEntries(fields);
}

function operation(route) {
  const [path, query] = route.split("?");
  const matches = (template) => new RegExp(`^${template.replace(/\{\w+\}/g, "[^/]+")}$`).test(path);
  const found = spec.paths[Object.keys(spec.paths).find(matches)];
  const { parameters = [], responses } = found.get ?? found.post;
  for (const name of new URLSearchParams(query).keys()) {
    if (!parameters.some((it) => resolve(it).name === name)) {
      throw new Error(`${path} takes no ${name}`);
    }
  }
  return resolve(responses[200] ?? responses[201]).content["application/json"];
}

const replies = JSON.parse(readFileSync(0));
for (const [route, given] of Object.entries(replies)) {
  const { schema } = operation(route);
  replies[route] = complete(schema, given, route);
  const inSpec = JSON.stringify(schema).replaceAll('"#/', '"spec#/');
  if (!ajv.validate(JSON.parse(inSpec), replies[route])) {
    throw new Error(`${route}: ${ajv.errorsText()}`);
  }
}
console.log(JSON.stringify(replies));
