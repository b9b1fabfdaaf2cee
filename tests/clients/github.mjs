// Makes the replies of the GitHub mock valid by GitHub's own OpenAPI description.
//
// It reads {"/route": reply} on stdin. Each reply gives only the fields that its test cares about.
// This fills in the other required ones, fails on any route, query parameter, field or value that the
// description does not have, and prints the result.
import { readFileSync } from "node:fs";
import Ajv from "ajv";

const file = "node_modules/@octokit/openapi/generated/api.github.com.json";
const spec = JSON.parse(readFileSync(file), (_, it) => {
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

function complete(reference, given, where) {
	const schema = resolve(reference);
	const choice = (schema.oneOf ?? schema.anyOf)?.[0];
	if (given === null || (given === undefined && schema.nullable)) return null;
	if (schema.allOf) {
		const parts = schema.allOf.map((part) => complete(part, undefined, where));
		return Object.assign({}, ...parts, given);
	}
	if (choice) return complete(choice, given, where);
	if (schema.type === "array") {
		return (given ?? []).map((item) => complete(schema.items, item, where));
	}
	if (!schema.properties) {
		const blank = { integer: 1, number: 1, boolean: false, object: {} };
		const text = schema.format === "date-time" ? "2026-01-01T00:00:00Z" : "";
		return given ?? schema.enum?.[0] ?? blank[schema.type] ?? text;
	}
	const names = [...(schema.required ?? []), ...Object.keys(given ?? {})];
	const fields = names.map((name) => {
		if (!schema.properties[name]) throw new Error(`${where} has no ${name}`);
		return [
			name,
			complete(schema.properties[name], given?.[name], `${where}.${name}`),
		];
	});
	return Object.fromEntries(fields);
}

function operation(route) {
	const [path, query] = route.split("?");
	const matches = (template) =>
		new RegExp(`^${template.replace(/\{\w+\}/g, "[^/]+")}$`).test(path);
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
