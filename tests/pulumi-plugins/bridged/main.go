// The Pulumi plugin `bridged`: Pulumi's own Terraform bridge, around a provider of machines. A machine is a file in the
// folder `machines`.
//
//	script   is stored only as its hash, by a StateFunc
//	zone     has a default, and its change replaces the machine
//	ports    is a set
//	rule     is a set of blocks
//	address  is computed, and stays through an update
//
// Four inputs are never read back. An update keeps them in the file `unread` if one has changed, and so does a delete.
//
//	labels   is a map. The plugin dies in an update that gives it the key `lost`
//	days     has a default
//	owners   is a set
//	guards   is a list of blocks, with a default in each
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shim "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim/sdk-v2"
)

const token = "bridged:index/machine:Machine"

func main() {
	provider := &schema.Provider{ResourcesMap: map[string]*schema.Resource{"bridged_machine": machine()}}
	named := map[string]*tfbridge.SchemaInfo{"name": tfbridge.AutoName("name", 255, "-")}
	info := tfbridge.ProviderInfo{
		P:         shim.NewProvider(provider),
		Name:      "bridged",
		Version:   "1.0.0",
		Resources: map[string]*tfbridge.ResourceInfo{"bridged_machine": {Tok: token, Fields: named}},
	}
	tfbridge.Main("bridged", "1.0.0", info, fmt.Appendf(nil, `{"name": "bridged", "resources": {%q: {}}}`, token))
}

func machine() *schema.Resource {
	rule := &schema.Resource{Schema: map[string]*schema.Schema{
		"from":   {Type: schema.TypeString, Required: true},
		"action": {Type: schema.TypeString, Optional: true, Default: "allow"},
	}}
	return &schema.Resource{
		Schema: map[string]*schema.Schema{
			"name":    {Type: schema.TypeString, Optional: true, ForceNew: true},
			"script":  {Type: schema.TypeString, Optional: true, ForceNew: true, StateFunc: hash},
			"zone":    {Type: schema.TypeString, Optional: true, ForceNew: true, Default: "north"},
			"ports":   {Type: schema.TypeSet, Optional: true, Elem: &schema.Schema{Type: schema.TypeInt}},
			"rule":    {Type: schema.TypeSet, Optional: true, Elem: rule},
			"address": {Type: schema.TypeString, Computed: true},
			"labels":  {Type: schema.TypeMap, Optional: true, Elem: &schema.Schema{Type: schema.TypeString}},
			"days":    {Type: schema.TypeInt, Optional: true, Default: 30},
			"owners":  {Type: schema.TypeSet, Optional: true, Elem: &schema.Schema{Type: schema.TypeString}},
			"guards":  {Type: schema.TypeList, Optional: true, Elem: rule},
		},
		CreateContext: write,
		UpdateContext: update,
		ReadContext:   read,
		DeleteContext: func(_ context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
			return diag.FromErr(errors.Join(writeUnread(data), os.Remove(path(data))))
		},
		Importer: &schema.ResourceImporter{StateContext: importWithDefaults},
	}
}

func importWithDefaults(_ context.Context, data *schema.ResourceData, _ any) ([]*schema.ResourceData, error) {
	return []*schema.ResourceData{data}, data.Set("days", 30)
}

func hash(script any) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(script.(string))))
}

func path(data *schema.ResourceData) string {
	return filepath.Join("machines", data.Id())
}

func writeUnread(data *schema.ResourceData) error {
	owners := data.Get("owners").(*schema.Set).Len()
	text := fmt.Appendf(nil, "%v, %v days, %v owners", data.Get("labels"), data.Get("days"), owners)
	if action, hasGuard := data.GetOk("guards.0.action"); hasGuard {
		text = fmt.Append(text, ", ", action)
	}
	return os.WriteFile("unread", text, 0o600)
}

func update(ctx context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
	if data.HasChanges("labels", "days", "owners", "guards") {
		if err := writeUnread(data); err != nil {
			return diag.FromErr(err)
		}
	}
	if _, isLost := data.Get("labels").(map[string]any)["lost"]; isLost {
		os.Exit(1)
	}
	return write(ctx, data, nil)
}

func write(ctx context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
	stored := map[string]any{}
	if data.IsNewResource() || data.Id() == "" {
		data.SetId(data.Get("name").(string))
		stored["script"] = data.Get("script")
	} else if err := load(data, &stored); err != nil {
		return diag.FromErr(err)
	}
	stored["zone"] = data.Get("zone")
	stored["ports"], stored["rule"] = data.Get("ports").(*schema.Set).List(), data.Get("rule").(*schema.Set).List()
	text, err := json.Marshal(stored)
	if err := errors.Join(err, os.MkdirAll("machines", 0o700), os.WriteFile(path(data), text, 0o600)); err != nil {
		return diag.FromErr(err)
	}
	return read(ctx, data, nil)
}

func read(_ context.Context, data *schema.ResourceData, _ any) diag.Diagnostics {
	var stored map[string]any
	if err := load(data, &stored); errors.Is(err, fs.ErrNotExist) {
		data.SetId("")
		return nil
	} else if err != nil {
		return diag.FromErr(err)
	}
	if stored["script"] != "" {
		stored["script"] = hash(stored["script"])
	}
	stored["name"], stored["address"] = data.Id(), fmt.Sprint(data.Id(), ".", stored["zone"])
	for name, value := range stored {
		if err := data.Set(name, value); err != nil {
			return diag.FromErr(err)
		}
	}
	return nil
}

func load(data *schema.ResourceData, stored *map[string]any) error {
	text, err := os.ReadFile(path(data))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, stored)
}
